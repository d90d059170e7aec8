#include "coordinator/manifest/sweep_targets.h"

#include <algorithm>

namespace coord::manifest {
namespace {

// Stands for the GPUs that a node can't list. No node has it, so its shard can't run.
const Gpu& unreadable_gpu() {
  static const Gpu gpu{.id = "unreadable", .uuid = "unreadable", .fault = "unreadable"};
  return gpu;
}

// What a faulty GPU doesn't tell is not held against it.
bool may_meet(const Gpu& gpu, Requirements needs) {
  if (!gpu.fault.empty()) {
    if (gpu.model.empty()) needs.model.clear();
    if (gpu.memory_mib == 0) needs.memory_mib = 0;
    if (gpu.capability == Capability{}) needs.capability = {};
  }
  return needs.met_by(gpu);
}

bool may_have_fitting_gpu(const GpuInventory& inventory, const Requirements& needs) {
  return inventory.faulty || inventory.gpus.empty() ||
         std::any_of(inventory.gpus.begin(), inventory.gpus.end(),
                     [&](const Gpu& gpu) { return may_meet(gpu, needs); });
}

}  // namespace

bool SweepTarget::qualifies_for(const Demand& demand) const {
  return std::all_of(nodes.begin(), nodes.end(), [&](const NodeInfo* node) {
    if (!demand.needs.met_by(*node)) return false;
    if (gpu != nullptr) return may_meet(*gpu, demand.needs);
    return demand.gpus == 0 || may_have_fitting_gpu(node->inventory, demand.needs);
  });
}

void SweepTarget::pin(Demand& demand) const {
  for (const NodeInfo* node : nodes) demand.on_nodes.push_back(node->name);
  // An empty UUID would let the shard pass on another GPU.
  if (gpu != nullptr) demand.on_gpu = gpu->uuid.empty() ? unreadable_gpu().uuid : gpu->uuid;
}

void visit_targets(Each each, const std::vector<NodeInfo>& nodes,
                   const std::function<bool(const SweepTarget&)>& visit) {
  std::vector<const NodeInfo*> sorted;
  sorted.reserve(nodes.size());
  for (const NodeInfo& node : nodes) sorted.push_back(&node);
  std::sort(sorted.begin(), sorted.end(),
            [](const NodeInfo* a, const NodeInfo* b) { return a->name < b->name; });
  for (auto at = sorted.begin(); at != sorted.end(); ++at) {
    const NodeInfo* node = *at;
    const auto visit_gpu = [&](const Gpu& gpu) {
      return visit({node->name + ":" + gpu.id, {node}, &gpu});
    };
    const auto visit_pair = [&](const NodeInfo* other) {
      return visit({node->name + "+" + other->name, {node, other}});
    };
    const GpuInventory& inventory = node->inventory;
    bool goes_on = false;
    switch (each) {
      case Each::None: break;
      case Each::Node: goes_on = visit({node->name, {node}}); break;
      case Each::Gpu:
        goes_on = std::all_of(inventory.gpus.begin(), inventory.gpus.end(), visit_gpu) &&
                  (!inventory.faulty || visit_gpu(unreadable_gpu()));
        break;
      case Each::Pair: goes_on = std::all_of(at + 1, sorted.end(), visit_pair); break;
    }
    if (!goes_on) return;
  }
}

}  // namespace coord::manifest
