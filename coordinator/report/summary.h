// What a run says at its end.
#pragma once

#include "coordinator/report/causes.h"
#include "coordinator/report/style.h"

namespace coord {

// The closing lines of a run. The last 30 of them hold the causes, the counts and the command that
// repeats a failure. The verdict is the very last.
std::string summarise(const State& state, RunOutcome outcome, const std::vector<Cause>& causes,
                      const std::string& results_folder, const Style& style);

// "unit/a.py::test_x, unit/b.py and 198 more; all on gpu3". Not escaped.
std::string victims_of(const State& state, const Cause& cause);

}  // namespace coord
