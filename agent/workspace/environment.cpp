#include "agent/workspace/environment.h"

namespace coord {

std::size_t ports_needed(const ShardSpec& spec) {
  return spec.ports.size() + (spec.launcher == Launcher::None ? 0 : 1);
}

Environment attempt_environment(Environment inherited, const Site& site, const NodeInfo& node,
                                const std::vector<int>& ports, const fs::path& tmp) {
  const Assignment& assignment = site.assignment;
  const ShardSpec& spec = site.spec();
  Environment env = std::move(inherited);
  for (const auto& [name, value] : spec.env) env[name] = value.resolve(site.folders);
  for (std::size_t i = 0; i < spec.ports.size(); ++i) env[spec.ports[i]] = std::to_string(ports[i]);

  Strings ids;
  Strings uuids;
  for (const Gpu& gpu : assignment.gpus) {
    ids.push_back(gpu.id);
    uuids.push_back(gpu.uuid);
  }
  env["CUDA_VISIBLE_DEVICES"] = join(spec.gpus_by_uuid ? uuids : ids, ",");
  env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  env["COORD_GPU_UUIDS"] = join(uuids, ",");
  env.erase("COORD_SIMULATED");
  if (node.inventory.simulated) env["COORD_SIMULATED"] = "1";
  env["COORD_NODE"] = node.name;
  env["COORD_SHARD"] = spec.id;
  env["COORD_ATTEMPT"] = std::to_string(assignment.number);
  env["COORD_OUT"] = site.folders.out;
  env["TMPDIR"] = tmp;
  env["PWD"] = site.base.cwd;
  if (spec.launcher != Launcher::None) {
    env["NNODES"] = std::to_string(assignment.peers.size());
    env["NODE_RANK"] = std::to_string(assignment.seat);
    env["MASTER_ADDR"] = site.is_on_one_host() ? "127.0.0.1" : assignment.peers.front().address;
    env["MASTER_PORT"] = std::to_string(ports.back());
  }
  return env;
}

int global_rank(const Assignment& assignment, int local_rank) {
  return assignment.seat * assignment.spec.ranks_per_node + local_rank;
}

void add_rank_variables(Environment& env, const Assignment& assignment, int local_rank) {
  const int local_size = assignment.spec.ranks_per_node;
  env["RANK"] = std::to_string(global_rank(assignment, local_rank));
  env["LOCAL_RANK"] = std::to_string(local_rank);
  env["WORLD_SIZE"] = std::to_string(assignment.peers.size() * local_size);
  env["LOCAL_WORLD_SIZE"] = std::to_string(local_size);
}

}  // namespace coord
