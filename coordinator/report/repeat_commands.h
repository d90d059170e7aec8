// The commands that repeat a failure, fit to be pasted into a shell.
#pragma once

#include "coordinator/report/causes.h"

namespace coord {

// `coord run` of this shard alone, with the run's manifest, nodes, variables and arguments.
std::string rerun_command(const RunStarted& run, const ShardSpec& spec);

// For the first failure that can be repeated. Empty if there is none.
std::string repeat_command(const State& state, const std::vector<Cause>& causes,
                           const std::string& results_folder);

}  // namespace coord
