#pragma once

#include "coordinator/core/coordinator.h"

namespace coord {

// How long an attempt really takes, if that isn't its estimate.
using RealTime = std::function<Duration(const WorkItem& turn, Duration estimate)>;

// The real scheduler on a pretend clock, with nodes on which every attempt passes.
State dry_run(RunStarted run, const std::vector<NodeInfo>& nodes, std::vector<ShardSpec> shards,
              const RealTime& real_time = nullptr);

}  // namespace coord
