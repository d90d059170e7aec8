// The checks on a whole run. Those on its processes are in World::start.
#pragma once

#include "tests/sim/pretend_coordinator.h"

namespace coord::sim {

void check_replay(World& world, const Disk& disk, const State& live);
// For a run that has ended.
void check_verdicts(World& world, const Disk& disk, const State& live, const Workload& workload);
// No attempt starts on a GPU that the journal has quarantined, whichever agent offers it.
void check_quarantines(World& world, const Disk& disk);

}  // namespace coord::sim
