// For `list` and `plan`: has agents find the suites' items, and keeps the tests from the core.
#pragma once

#include "coordinator/run/event_loop.h"

namespace coord {

struct FoundShards {
  int exit_code = 0;
  std::vector<ShardSpec> tests;
  std::vector<NodeInfo> nodes;  // Those that had joined by the end.
};

// For nodes that are only simulated here: leaves one of each kind, whose agents are enough for the
// search, and returns all. Otherwise it returns none.
std::vector<NodeInfo> thin_out_simulation(NodeOptions& options);

// A core that was told to `await_nodes` gives all of the nodes. `simulated` count in their place.
FoundShards find_shards(Coordinator core, EventLoop::Parts parts, History history, Batch first,
                        std::vector<NodeInfo> simulated);

}  // namespace coord
