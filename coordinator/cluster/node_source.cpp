#include "coordinator/cluster/node_source.h"

namespace coord {

std::unique_ptr<NodeSource> make_node_source(const NodeOptions& options) {
  if (!options.ssh_hosts.empty()) return ssh_nodes(options);
  if (options.slurm) return slurm_nodes(options);
  return options.listen.empty() ? local_nodes(options) : dialling_nodes(options);
}

}  // namespace coord
