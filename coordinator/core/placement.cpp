#include "coordinator/core/placement.h"

#include <algorithm>
#include <tuple>

namespace coord {
namespace {

struct Size {
  int gpus = 0;
  int cpus = 0;
};

int gpu_count(const Node& node) { return static_cast<int>(node.holders.size()); }

bool can_ever_hold(const Node& node, Size size) {
  return !node.lost && gpu_count(node) >= size.gpus && node.info.cpus >= size.cpus;
}

bool can_hold_now(const Node& node, Size size, bool alone) {
  return !node.lost && !node.held_alone && !(alone && node.attempts > 0) &&
         node.free_gpus >= size.gpus && node.free_cpus >= size.cpus;
}

Size size_of(const State& state, const Demand& demand) {
  Size size{demand.gpus, demand.cpus};
  if (demand.gpus_shrink) {
    int most = 0;
    for (const Node& node : state.nodes) most = std::max(most, node.lost ? 0 : gpu_count(node));
    size.gpus = std::min(size.gpus, most);
  }
  if (demand.cpus_shrink) {
    int most = 1;
    for (const Node& node : state.nodes) {
      if (can_ever_hold(node, {size.gpus, 0})) most = std::max(most, node.info.cpus);
    }
    size.cpus = std::min(size.cpus, most);
  }
  return size;
}

Seat seat_on(const State& state, NodeIndex index, Size size) {
  const Node& node = state.nodes[index];
  Seat seat{.node = index, .cpus = size.cpus};
  for (int gpu = 0; static_cast<int>(seat.gpus.size()) < size.gpus; ++gpu) {
    if (node.holders[gpu] == 0) seat.gpus.push_back(gpu);
  }
  return seat;
}

std::string describe_size(int gpus, int cpus, bool with_cpus) {
  std::string text = gpus > 0 ? count_of(gpus, "GPU") : "no GPU";
  return with_cpus ? fmt::format("{} and {}", text, count_of(cpus, "CPU slot")) : text;
}

std::string describe_cluster(const State& state, Size size) {
  std::map<std::string, std::size_t> kinds;
  for (const Node& node : state.nodes) {
    std::string kind = "with " + describe_size(gpu_count(node), node.info.cpus, size.cpus > 1);
    if (size.gpus > gpu_count(node) && !node.info.inventory.note.empty()) {
      kind += fmt::format(" ({})", node.info.inventory.note);
    }
    ++kinds[node.lost ? "lost" : kind];
  }
  Strings parts;
  for (const auto& [kind, count] : kinds) parts.push_back(count_of(count, "node") + " " + kind);
  return parts.empty() ? "no node" : join(parts, ", ");
}

}  // namespace

std::vector<Seat> place(const State& state, const Demand& demand) {
  for (const std::string& lock : demand.locks) {
    if (state.held_locks.contains(lock)) return {};
  }
  const Size size = size_of(state, demand);
  const auto home = state.affinities.find(demand.affinity);
  const bool pinned = home != state.affinities.end() && demand.nodes == 1 &&
                      can_ever_hold(state.nodes[home->second], size);
  std::vector<NodeIndex> free;
  for (NodeIndex index = 0; index < state.nodes.size(); ++index) {
    if (pinned && index != home->second) continue;
    if (can_hold_now(state.nodes[index], size, demand.exclusive)) free.push_back(index);
  }
  if (static_cast<int>(free.size()) < demand.nodes) return {};

  // The tightest fit keeps whole nodes free for wide shards. Work without GPUs spreads out.
  const auto rank = [&](NodeIndex index) {
    const Node& node = state.nodes[index];
    return std::tuple(size.gpus > 0 ? node.free_gpus : 0, -node.free_cpus, node.attempts, index);
  };
  std::partial_sort(free.begin(), free.begin() + demand.nodes, free.end(),
                    [&](NodeIndex a, NodeIndex b) { return rank(a) < rank(b); });
  free.resize(demand.nodes);
  std::sort(free.begin(), free.end());
  std::vector<Seat> seats;
  seats.reserve(free.size());
  for (const NodeIndex index : free) seats.push_back(seat_on(state, index, size));
  return seats;
}

std::optional<Misfit> misfit(const State& state, const Demand& demand) {
  const Size size = size_of(state, demand);
  const auto count = [&](auto holds) {
    return std::count_if(state.nodes.begin(), state.nodes.end(), holds);
  };
  if (count([&](const Node& node) { return can_ever_hold(node, size); }) >= demand.nodes) {
    return std::nullopt;
  }
  // Too small means that it wouldn't fit even if every lost node and unusable GPU were back.
  const auto at_best = count([&](const Node& node) {
    return (node.info.inventory.faulty || gpu_count(node) >= size.gpus) &&
           node.info.cpus >= size.cpus;
  });
  const bool too_small = !state.nodes.empty() && at_best < demand.nodes;
  std::string reason = fmt::format("needs {}", count_of(demand.nodes, "node"));
  if (size.gpus > 0 || size.cpus > 1)
    reason += " with " + describe_size(size.gpus, size.cpus, size.cpus > 1);
  reason += ", but the run has " + describe_cluster(state, size);
  if (too_small && state.run.options.allow_unfit) return Misfit{reason, true};

  Strings helps;
  if (size.gpus > 0 || demand.nodes > 1) {
    helps.push_back(fmt::format("--simulate {}x{} pretends", demand.nodes, size.gpus));
  }
  if (size.cpus > 1) helps.push_back(fmt::format("--jobs {} gives a node the slots", size.cpus));
  helps.emplace_back("--listen takes other nodes");
  if (too_small) helps.emplace_back("--allow-unfit skips it");
  return Misfit{reason + "; " + join(helps, ", "), too_small};
}

}  // namespace coord
