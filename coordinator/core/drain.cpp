#include "coordinator/core/drain.h"

#include <algorithm>

namespace coord {

Result<Drained> find_place_to_drain(const State& state, const std::string& place) {
  const std::size_t colon = state.node_names.contains(place) ? std::string::npos : place.rfind(':');
  Drained drained{.node = place.substr(0, colon)};
  const auto named = state.node_names.find(drained.node);
  Strings known;
  if (named == state.node_names.end()) {
    for (const auto& [name, node] : state.node_names) known.push_back(name);
    return fail("the run has no node {}\n  hint: it has {}", quote(drained.node),
                known.empty() ? "none yet" : shorten(join(known, ", "), 300));
  }
  if (colon == std::string::npos) return drained;
  const std::string wanted = place.substr(colon + 1);
  for (const Gpu& gpu : state.nodes[named->second].info.inventory.gpus) {
    known.push_back(gpu.id);
    if (gpu.id == wanted || gpu.uuid == wanted) drained.gpu = gpu.id;
  }
  if (!drained.gpu.empty()) return drained;
  return fail("node {} has no GPU {}\n  hint: it has {}", quote(drained.node), quote(wanted),
              known.empty() ? "none" : join(known, ", "));
}

std::string describe_drain(const State& state, const Drained& drained, const std::string& place) {
  const NodeIndex node = state.node_names.at(drained.node);
  const auto is_drained = [&](int gpu) {
    return state.nodes[node].info.inventory.gpus[gpu].id == drained.gpu;
  };
  Strings running;
  for (const auto& [attempt, shard] : state.running) {
    for (const Seat& seat : state.running_attempt(attempt)->seats) {
      if (seat.node == node &&
          (drained.gpu.empty() || std::any_of(seat.gpus.begin(), seat.gpus.end(), is_drained)))
        running.push_back(state.shards[shard].spec.id);
    }
  }
  return fmt::format(
      "{} gets no more work; {}", place,
      running.empty() ? "nothing runs there" : "still running there: " + join(running, ", "));
}

}  // namespace coord
