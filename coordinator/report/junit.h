#pragma once

#include "coordinator/store/layout.h"

namespace coord {

// A test suite for each shard. A case that didn't run is an error, so that no reader shows it
// green.
Result<> write_junit(const State& state, const fs::path& run_folder);

}  // namespace coord
