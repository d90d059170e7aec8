// For --order failures: how likely each shard is to show a new failure. The figures need only rank
// the shards, and never leave one out.
#pragma once

#include "coordinator/history/base_runs.h"

namespace coord {

// The shards must have their forecasts. Reads their files, so it may block.
void estimate_failure_chances(std::vector<ShardSpec>& shards, const BaseRuns& base);

}  // namespace coord
