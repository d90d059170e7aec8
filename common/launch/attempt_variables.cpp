#include "common/launch/attempt_variables.h"

#include <algorithm>

#include "common/launch/gpu_vendors.h"

namespace coord {

std::size_t ports_needed(const ShardSpec& spec) {
  return spec.ports.size() + (spec.demand.gpus > 0 ? 1 : 0) +
         (spec.launcher == Launcher::None ? 0 : 1);
}

bool is_on_one_host(const Assignment& assignment) {
  const std::vector<Peer>& peers = assignment.peers;
  return std::all_of(peers.begin(), peers.end(),
                     [&](const Peer& peer) { return peer.network == peers.front().network; });
}

int global_rank(const Assignment& assignment, int local_rank) {
  return assignment.seat * assignment.spec.ranks_per_node + local_rank;
}

VariableChanges attempt_variables(const Assignment& assignment, const NodeValues& node) {
  const ShardSpec& spec = assignment.spec;
  VariableChanges changes;
  for (const auto& [name, value] : spec.env) changes.set(name, value.resolve(node.folders));
  for (std::size_t i = 0; i < spec.ports.size(); ++i)
    changes.set(spec.ports[i], std::to_string(node.ports[i]));
  if (const GpuVendor& vendor = vendor_of(assignment.gpus); vendor.order_variable != nullptr)
    changes.set(vendor.order_variable, vendor.order);
  // All jobs on a node would share NCCL's default port, and answer for each other.
  if (spec.demand.gpus > 0 && node.ports.size() > spec.ports.size())
    changes.set_if_unset("NCCL_RAS_ADDR",
                         fmt::format("localhost:{}", node.ports[spec.ports.size()]));
  changes.set("COORD_NODE", node.name);
  changes.set("COORD_SHARD", spec.id);
  changes.set("COORD_ATTEMPT", std::to_string(assignment.number));
  changes.set("COORD_OUT", node.folders.out);
  changes.set("TMPDIR", node.tmp);
  // Or the log of a collective that failed or hung would not say why.
  if (spec.launcher != Launcher::None || !assignment.gpus.empty())
    changes.set_if_unset("NCCL_DEBUG", "WARN");
  // Each mpirun that a test starts would bind its ranks from core 0 up, whatever runs beside it.
  if (spec.launcher != Launcher::Mpi)
    changes.set_if_unset("OMPI_MCA_hwloc_base_binding_policy", "none");
  if (spec.launcher == Launcher::None) return changes;

  const bool is_local = is_on_one_host(assignment);
  changes.set("NNODES", std::to_string(assignment.peers.size()));
  changes.set("NODE_RANK", std::to_string(assignment.seat));
  changes.set("MASTER_ADDR", is_local ? "127.0.0.1" : assignment.peers.front().address);
  changes.set("MASTER_PORT", std::to_string(node.ports.back()));
  // Gloo would take the address of the host's name, which is often one of loopback.
  if (is_local || !node.interface.empty())
    changes.set_if_unset("GLOO_SOCKET_IFNAME", is_local ? "lo" : node.interface);
  return changes;
}

VariableChanges gpu_variables(const ShardSpec& spec, const std::vector<Gpu>& gpus,
                              const GpuVendor& vendor, bool simulated) {
  Strings ids;
  Strings uuids;
  for (const Gpu& gpu : gpus) {
    ids.push_back(spec.gpus_by_uuid ? uuid_or_index(gpu) : gpu.id);
    uuids.push_back(gpu.uuid);
  }
  VariableChanges changes;
  changes.set(vendor.visible_variable, join(ids, ","));
  for (const char* name : vendor.inner_variables) {
    if (gpus.empty()) {
      changes.set(name, "");
    } else if (!spec.env.contains(name)) {
      changes.unset(name);
    }
  }
  changes.set("COORD_GPU_UUIDS", join(uuids, ","));
  if (simulated) {
    changes.set("COORD_SIMULATED", "1");
  } else {
    changes.unset("COORD_SIMULATED");
  }
  return changes;
}

VariableChanges rank_variables(const Assignment& assignment, const RankValues& values) {
  const ShardSpec& spec = assignment.spec;
  VariableChanges changes;
  if (spec.launcher == Launcher::None || spec.launcher == Launcher::PerNode) return changes;
  const std::string world_size = std::to_string(assignment.peers.size() * spec.ranks_per_node);
  changes.set("RANK", values.rank);
  changes.set("LOCAL_RANK", values.local_rank);
  changes.set("WORLD_SIZE", world_size);
  changes.set("LOCAL_WORLD_SIZE", std::to_string(spec.ranks_per_node));
  if (spec.launcher != Launcher::PerRank) return changes;
  // The rest of what torchrun sets.
  changes.set("GROUP_RANK", std::to_string(assignment.seat));
  changes.set("GROUP_WORLD_SIZE", std::to_string(assignment.peers.size()));
  changes.set("ROLE_NAME", "default");
  changes.set("ROLE_RANK", values.rank);
  changes.set("ROLE_WORLD_SIZE", world_size);
  changes.set("TORCHELASTIC_RUN_ID", "coord-" + values.master_port);
  if (spec.ranks_per_node > 1) changes.set_if_unset("OMP_NUM_THREADS", "1");
  return changes;
}

}  // namespace coord
