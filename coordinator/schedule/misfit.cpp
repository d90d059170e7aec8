#include "coordinator/schedule/misfit.h"

#include <algorithm>

#include "common/model/service.h"
#include "coordinator/schedule/placement.h"

namespace coord {
namespace {

constexpr std::size_t kObstaclesNamed = 3;

std::string describe_needs(const Demand& demand) {
  const Requirements& needs = demand.needs;
  std::string text = demand.on_nodes.empty() ? count_of(demand.nodes, "node")
                                             : "node " + join(demand.on_nodes, " and ");
  Strings parts;
  if (demand.gpus > 0) {
    parts.push_back(!demand.on_gpu.empty() ? "GPU " + demand.on_gpu
                    : demand.all_gpus      ? "all of its GPUs"
                                           : count_of(demand.gpus, "GPU"));
  }
  if (needs.real_gpu) parts.emplace_back("real hardware");
  if (!needs.vendor.empty()) parts.push_back("vendor " + needs.vendor);
  if (!needs.model.empty()) parts.push_back("model " + quote(needs.model));
  if (needs.memory_mib > 0) parts.push_back(fmt::format("{} MiB", needs.memory_mib));
  if (needs.capability.major > 0)
    parts.push_back(
        fmt::format("capability {}.{}", needs.capability.major, needs.capability.minor));
  if (!needs.labels.empty()) parts.push_back("the labels " + join(needs.labels, " "));
  if (demand.cpus > 1) parts.push_back(count_of(demand.cpus, "CPU slot"));
  return parts.empty() ? text : text + " with " + join(parts, ", ");
}

std::string describe_offer(const Node& node, const Demand& demand) {
  if (node.lost) return fmt::format("lost ({})", shorten(*node.lost, 200));
  if (node.quarantined) return fmt::format("quarantined ({})", *node.quarantined);
  const GpuInventory& inventory = node.info.inventory;
  std::string text =
      "with " + (inventory.gpus.empty() ? "no GPU" : count_of(inventory.gpus.size(), "GPU"));
  std::map<std::string, int> kinds;
  Strings notes;
  for (int gpu = 0; gpu < static_cast<int>(inventory.gpus.size()); ++gpu) {
    const Gpu& card = inventory.gpus[gpu];
    ++kinds[fmt::format("{}{}, {} MiB, capability {}.{}", card.model,
                        card.mig ? " (MIG: single-GPU shards only)" : "", card.memory_mib,
                        card.capability.major, card.capability.minor)];
    if (const GpuStatus& status = node.gpu_status(gpu); status.state == GpuState::Quarantined) {
      notes.push_back(fmt::format("GPU {} is quarantined: {}", card.id, status.reason));
    }
  }
  const bool is_mig = std::any_of(inventory.gpus.begin(), inventory.gpus.end(),
                                  [](const Gpu& card) { return card.mig; });
  if (kinds.size() > 1 || is_mig || demand.needs != Requirements{}) {
    for (const auto& [kind, count] : kinds) notes.push_back(fmt::format("{} x {}", count, kind));
  }
  if (!demand.needs.labels.empty())
    notes.push_back(node.info.labels.empty() ? "no labels"
                                             : "labels " + join(node.info.labels, " "));
  if (!inventory.note.empty()) notes.push_back(inventory.note);
  if (demand.gpus > 0 && !notes.empty()) text += fmt::format(" ({})", join(notes, "; "));
  return demand.cpus > 1 ? text + " and " + count_of(node.info.cpus, "CPU slot") : text;
}

std::string describe_cluster(const State& state, const Demand& demand) {
  std::map<std::string, std::size_t> kinds;
  for (const auto& [name, node] : state.node_names)
    ++kinds[describe_offer(state.nodes[node], demand)];
  Strings parts;
  for (const auto& [kind, count] : kinds) parts.push_back(count_of(count, "node") + " " + kind);
  return parts.empty() ? "no node" : join(parts, ", ");
}

// It wouldn't fit even if every lost node and every bad GPU were back.
bool is_too_small(const State& state, Demand demand) {
  if (state.nodes.empty()) return false;
  for (const Node& node : state.nodes) {
    const bool might_serve = !node.replaced && node.info.inventory.faulty && demand.gpus > 0 &&
                             demand.needs.met_by(node.info) &&
                             (demand.on_nodes.empty() || contains(demand.on_nodes, node.info.name));
    if (might_serve && --demand.nodes == 0) return false;
  }
  return !fits(state, demand, {Reach::AtBest});
}

}  // namespace

std::optional<Misfit> misfit(const State& state, const Demand& wish) {
  if (fits(state, wish, {Reach::Ever})) return std::nullopt;
  const Demand demand = settled_demand(state, wish);
  const bool too_small = is_too_small(state, demand);
  const std::string reason = fmt::format("needs {}, but the run has {}", describe_needs(demand),
                                         describe_cluster(state, demand));
  if (!demand.on_nodes.empty() || (too_small && state.run.options.allow_unfit))
    return Misfit{reason, too_small};

  Strings helps;
  if (too_small && (demand.gpus > 0 || demand.nodes > 1) && demand.needs == Requirements{}) {
    helps.push_back(
        fmt::format("--simulate {}x{} runs it on simulated GPUs", demand.nodes, demand.gpus));
  }
  if (too_small && demand.gpus == 1 && demand.needs == Requirements{})
    helps.emplace_back("`gpus: 0` or --gpus 0 suits a test that needs none");
  if (demand.cpus > 1)
    helps.push_back(fmt::format("--jobs {} gives a node enough CPU slots", demand.cpus));
  helps.emplace_back("--ssh, --slurm, --kubernetes or --listen takes other nodes");
  if (too_small) helps.emplace_back("--allow-unfit skips it");
  return Misfit{reason + "; " + join(helps, ", "), too_small};
}

std::optional<Misfit> misfit_of_service(const State& state, const ShardSpec& client) {
  Demand both = server_of(client).demand;
  both.gpus += client.demand.gpus;
  std::optional<Misfit> unfit = misfit(state, both);
  if (unfit) unfit->reason = "with its service, it " + unfit->reason;
  return unfit;
}

std::optional<std::string> busy_obstacle(const State& state, const Demand& demand) {
  if (fits(state, demand, {Reach::Idle}) || !fits(state, demand, {Reach::Ever}))
    return std::nullopt;
  Strings obstacles;
  for (const Node& node : state.nodes) {
    if (node.is_usable() && !node.status.shortage.empty() && obstacles.size() < kObstaclesNamed)
      obstacles.push_back(node.status.shortage);
    for (int gpu = 0; node.is_usable() && gpu < static_cast<int>(node.taken.size()); ++gpu) {
      const GpuStatus& status = node.gpu_status(gpu);
      if (status.state != GpuState::Busy || obstacles.size() == kObstaclesNamed) continue;
      obstacles.push_back(fmt::format("GPU {} is busy: {}", gpu_name(node, gpu), status.reason));
    }
  }
  return join(obstacles, "; ");
}

std::string gpu_name(const Node& node, int gpu) {
  return node.info.name + ":" + node.info.inventory.gpus[gpu].id;
}

}  // namespace coord
