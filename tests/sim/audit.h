// The checks on a whole run. Those on its processes are in World::start.
#pragma once

#include "tests/sim/disk.h"

namespace coord::sim {

void check_replay(World& world, const Disk& disk, const State& live);
// For a run that has ended.
void check_verdicts(World& world, const Disk& disk, const State& live,
                    const std::vector<ShardSpec>& planned);

}  // namespace coord::sim
