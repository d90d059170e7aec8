#include "coordinator/cluster/node_source.h"

namespace coord {

std::map<std::string_view, bool> losses_by_name(const State& state) {
  std::map<std::string_view, bool> lost;
  for (const Node& node : state.nodes) {
    if (!node.from_earlier) lost[node.info.name] = node.lost.has_value();
  }
  return lost;
}

std::unique_ptr<NodeSource> make_node_source(const NodeOptions& options) {
  if (!options.ssh_hosts.empty()) return ssh_nodes(options);
  if (options.slurm) return slurm_nodes(options);
  return options.listen.empty() ? local_nodes(options) : dialling_nodes(options);
}

}  // namespace coord
