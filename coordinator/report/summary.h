#pragma once

#include "coordinator/core/state.h"
#include "coordinator/report/style.h"

namespace coord {

// The closing lines of a run. The verdict is the last of them.
std::string summarise(const State& state, RunOutcome outcome, const std::string& results_folder,
                      const Style& style);

}  // namespace coord
