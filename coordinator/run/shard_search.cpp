#include "coordinator/run/shard_search.h"

#include <algorithm>

#include "coordinator/state/tally.h"

namespace coord {
namespace {

struct TestCollector final : EventLoop::Listener {
  void on_planned(Batch& batch) override {
    std::vector<ShardSpec> tasks;
    for (ShardSpec& spec : batch.shards)
      (spec.role == Role::Test ? tests : tasks).push_back(std::move(spec));
    batch.shards = std::move(tasks);
  }

  void on_found(Findings& findings) override {
    if (!findings.nodes.empty() && !simulated.empty()) findings.nodes = simulated;
  }

  std::vector<ShardSpec> tests;
  std::vector<NodeInfo> simulated;
};

}  // namespace

std::vector<NodeInfo> thin_out_simulation(NodeOptions& options) {
  if (!options.simulate || options.starts_remote_agents()) return {};
  std::vector<NodeInfo> all = options.simulate->nodes(options.jobs);
  std::set<std::string> kinds;
  options.simulate->names.clear();
  for (const NodeInfo& node : all) {
    if (kinds.insert(RoomIndex::kind_of(node)).second) options.simulate->names.push_back(node.name);
  }
  return all;
}

FoundShards find_shards(Coordinator core, EventLoop::Parts parts, History history, Batch first,
                        std::vector<NodeInfo> simulated) {
  TestCollector collector;
  collector.simulated = std::move(simulated);
  EventLoop loop(std::move(core), std::move(parts), std::move(history), collector,
                 /*only_lists=*/true);
  const State& state = loop.state();
  loop.begin(std::move(first));
  loop.settle();
  const bool lacks_nodes = loop.core().lacks_awaited_nodes();
  loop.tear_down();
  if (loop.worker().idle() && !lacks_nodes && !was_cut_short(state)) loop.finish_plan();
  loop.record_end(std::nullopt);
  loop.leave();
  const RunOutcome outcome =
      std::max(run_outcome(state), lacks_nodes ? RunOutcome::Incomplete : RunOutcome::Passed);
  return {exit_code(state, outcome, loop.signal()), std::move(collector.tests),
          collector.simulated.empty() ? state.nodes_by_name(state.nodes.size())
                                      : std::move(collector.simulated)};
}

}  // namespace coord
