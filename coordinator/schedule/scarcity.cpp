#include "coordinator/schedule/scarcity.h"

#include <algorithm>

namespace coord {
namespace {

int gpus_that_meet(const State& state, const Requirements& needs) {
  int count = 0;
  for (const Node& node : state.nodes) {
    if (!node.is_usable() || !needs.met_by(node.info)) continue;
    for (const Gpu& gpu : node.info.inventory.gpus) count += needs.met_by(gpu) ? 1 : 0;
  }
  return count;
}

}  // namespace

Scarcity::Scarcity(const State& state, const Loads& loads) {
  if (loads.size() < 2) return;
  const int all = gpus_that_meet(state, {});
  double all_seconds = 0;
  double longest_turn = 0;  // Of the shards of one requirement, spread over their GPUs.
  for (const auto& [needs, seconds] : loads) {
    all_seconds += seconds;
    const int usable = gpus_that_meet(state, needs);
    if (usable == 0 || usable == all) continue;
    unusable_gpus_[needs] = all - usable;
    longest_turn = std::max(longest_turn, seconds / usable);
  }
  critical_ = from_seconds(std::max(longest_turn, all_seconds / std::max(all, 1) / 2));
}

std::pair<bool, int> Scarcity::priority(const Demand& demand, Duration length) const {
  if (unusable_gpus_.empty()) return {};
  const auto found = unusable_gpus_.find(demand.needs);
  return {length > critical_, found != unusable_gpus_.end() ? found->second : 0};
}

}  // namespace coord
