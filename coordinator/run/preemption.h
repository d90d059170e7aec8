// A batch system that takes its nodes back sends SIGTERM to the tests, the agents and perhaps coord
// itself. Whichever shows first, the run stops with the preemption as its reason, and no test is
// blamed.
#pragma once

#include "coordinator/core/coordinator.h"
#include "coordinator/nodes/node_source.h"

namespace coord {

// For a SIGTERM to coord itself.
void cancel_if_preempted(Coordinator& core, NodeSource& nodes);

// For a node that was lost. Returns why the run stops, or nothing if it wasn't preempted.
std::string stop_if_preempted(Coordinator& core, NodeSource& nodes);

// Slurm signals a job's tests before their agents, which then take the end for a crash. This makes
// such a report that of a lost attempt. False for an early word of that crash, which must be
// dropped.
[[nodiscard]] bool excuse_if_preempted(Message& message, Coordinator& core, NodeSource& nodes);

}  // namespace coord
