#include "coordinator/nodes/node_source.h"

#include <algorithm>

namespace coord {

std::map<std::string_view, bool> losses_by_name(const State& state) {
  std::map<std::string_view, bool> lost;
  for (const Node& node : state.nodes) {
    if (!node.from_earlier) lost[node.info.name] = node.lost.has_value();
  }
  return lost;
}

Roster roster_of_live_agents(const State& state, const Strings& names) {
  Roster roster = Roster::Final;
  for (const std::string& name : names) {
    const auto joined = state.node_names.find(name);
    if (joined == state.node_names.end() || state.nodes[joined->second].from_earlier)
      return Roster::Gathering;
    // Its agent dials again for as long as its lifeline holds.
    if (state.nodes[joined->second].lost) roster = Roster::Open;
  }
  return roster;
}

std::unique_ptr<NodeSource> make_node_source(const NodeOptions& options) {
  struct Row {
    bool is_chosen;
    std::unique_ptr<NodeSource> (*make)(NodeOptions);
  };
  // A new source is a file and a row. The first that is chosen counts.
  const auto sources = std::to_array<Row>({
      {!options.ssh_hosts.empty(), ssh_nodes},
      {options.slurm, slurm_nodes},
      {options.pods.count > 0, kubernetes_nodes},
      {!options.listen.empty(), dialling_nodes},
      {true, local_nodes},
  });
  return std::ranges::find(sources, true, &Row::is_chosen)->make(options);
}

}  // namespace coord
