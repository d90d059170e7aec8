#pragma once

#include "coordinator/store/layout.h"

namespace coord {

// The shard's entry in results.json, on one line.
std::string shard_as_json(const State& state, const Shard& shard, const fs::path& run_folder);

}  // namespace coord
