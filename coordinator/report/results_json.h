#pragma once

#include "coordinator/store/layout.h"

namespace coord {

Result<> write_results_json(const State& state, const fs::path& run_folder);

}  // namespace coord
