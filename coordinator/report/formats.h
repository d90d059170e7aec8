// The writers of a run's reports. A new format is a file, a line here, and a row in
// result_files.cpp.
#pragma once

#include "coordinator/store/layout.h"

namespace coord {

Result<> write_results_json(const State& state, const fs::path& run_folder);

// The shard's entry in results.json, on one line.
std::string shard_as_json(const State& state, const Shard& shard, const fs::path& run_folder);

// A test suite for each shard. A case that didn't run is an error, so that no reader shows it
// green.
Result<> write_junit(const State& state, const fs::path& run_folder);

// Packs the log folders of the shards that failed. Writes nothing if no shard or rule failed.
Result<> write_failure_logs(const State& state, const fs::path& run_folder);

}  // namespace coord
