#pragma once

#include "coordinator/store/layout.h"

namespace coord {

// Packs the log folders of the shards that failed. Writes nothing if no shard or rule failed.
Result<> write_failure_logs(const State& state, const fs::path& run_folder);

}  // namespace coord
