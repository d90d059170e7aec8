#include "agent/workspace/environment.h"

#include <ifaddrs.h>
#include <netdb.h>

#include <array>

namespace coord {
namespace {

// Empty if no interface here has this numeric address.
std::string interface_with(const std::string& address) {
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return {};
  std::string name;
  for (const ifaddrs* one = all; one != nullptr && name.empty(); one = one->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    if (one->ifa_addr != nullptr &&
        getnameinfo(one->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0 &&
        address == text.data()) {
      name = one->ifa_name;
    }
  }
  freeifaddrs(all);
  return name;
}

}  // namespace

std::size_t ports_needed(const ShardSpec& spec) {
  return spec.ports.size() + (spec.launcher == Launcher::None ? 0 : 1);
}

Environment attempt_environment(Environment inherited, const AttemptContext& context,
                                const NodeInfo& node, const std::vector<int>& ports,
                                const fs::path& tmp) {
  const Assignment& assignment = context.assignment;
  const ShardSpec& spec = context.spec();
  Environment env = std::move(inherited);
  for (const auto& [name, value] : spec.env) env[name] = value.resolve(context.folders);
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
  env["COORD_OUT"] = context.folders.out;
  env["TMPDIR"] = tmp;
  env["PWD"] = context.base.cwd;
  if (spec.launcher != Launcher::None) {
    env["NNODES"] = std::to_string(assignment.peers.size());
    env["NODE_RANK"] = std::to_string(assignment.seat);
    env["MASTER_ADDR"] = context.is_on_one_host() ? "127.0.0.1" : assignment.peers.front().address;
    env["MASTER_PORT"] = std::to_string(ports.back());
    // Gloo would take the address of the host's name, which is often one of loopback.
    const std::string device = context.is_on_one_host() ? "lo" : interface_with(node.address);
    if (!device.empty()) env.emplace("GLOO_SOCKET_IFNAME", device);
  }
  return env;
}

int global_rank(const Assignment& assignment, int local_rank) {
  return assignment.seat * assignment.spec.ranks_per_node + local_rank;
}

void add_rank_variables(Environment& env, const Assignment& assignment, int local_rank) {
  if (assignment.spec.launcher == Launcher::PerNode) return;
  const int local_size = assignment.spec.ranks_per_node;
  env["RANK"] = std::to_string(global_rank(assignment, local_rank));
  env["LOCAL_RANK"] = std::to_string(local_rank);
  env["WORLD_SIZE"] = std::to_string(assignment.peers.size() * local_size);
  env["LOCAL_WORLD_SIZE"] = std::to_string(local_size);
  if (assignment.spec.launcher != Launcher::PerRank) return;
  // The rest of what torchrun sets.
  env["GROUP_RANK"] = env["NODE_RANK"];
  env["GROUP_WORLD_SIZE"] = env["NNODES"];
  env["ROLE_NAME"] = "default";
  env["ROLE_RANK"] = env["RANK"];
  env["ROLE_WORLD_SIZE"] = env["WORLD_SIZE"];
  env["TORCHELASTIC_RUN_ID"] = "coord-" + env["MASTER_PORT"];
  if (local_size > 1) env.emplace("OMP_NUM_THREADS", "1");
}

}  // namespace coord
