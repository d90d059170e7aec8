// What a live run can be asked: why things wait, and to take hardware out.
#include <algorithm>

#include "coordinator/core/coordinator.h"
#include "coordinator/schedule/misfit.h"

namespace coord {

std::optional<std::string> Coordinator::obstacle() const {
  for (const auto& [id, reason] : state_.waiting) {
    return fmt::format("{}: {}", state_.shards[state_.running.at(id)].spec.id, reason);
  }
  for (const WorkItem* turn : queue_.fronts()) {
    const ShardSpec& spec = state_.shards[turn->shard].spec;
    if (const auto unfit = misfit(state_, spec.demand)) return spec.id + " " + unfit->reason;
    if (const auto busy = busy_obstacle(state_, spec.demand))
      return fmt::format("{}{}: {}", spec.role == Role::Control ? "the control " : "", spec.id,
                         *busy);
  }
  if (const Node* node = node_awaited_for_control())
    return fmt::format("a check of the hardware needs node {} to join again", node->info.name);
  return std::nullopt;
}

std::string Coordinator::reason_to_wait(const WorkItem& turn) const {
  const Demand demand = demand_of(state_.shards[turn.shard].spec, turn);
  if (roster_ == Roster::Gathering) return "for the nodes to join";
  if (const auto unfit = misfit(state_, demand)) return "for more nodes: it " + unfit->reason;
  if (const auto busy = busy_obstacle(state_, demand)) return "while " + *busy;
  for (const std::string& lock : demand.locks) {
    if (state_.held_locks.contains(lock)) return "for the lock " + quote(lock);
  }
  if (fits(state_, demand, {Reach::Free, &suspicion_.paused()}))
    return "while the room that it could use is kept for another shard";
  const std::string what = demand.exclusive  ? "a node to itself"
                           : demand.all_gpus ? "all GPUs of a node"
                           : demand.gpus > 0 ? count_of(demand.gpus, "free GPU")
                                             : count_of(demand.cpus, "free CPU slot");
  return demand.nodes > 1 ? fmt::format("for {} times {}", demand.nodes, what) : "for " + what;
}

std::vector<Coordinator::Wait> Coordinator::waits() const {
  std::vector<Wait> all;
  for (const Queue::Line& line : queue_.lines()) {
    all.push_back({line.first->shard, line.length,
                   line.not_before
                       ? fmt::format("for {}, before it runs again",
                                     format_duration(std::max(*line.not_before - now_, Duration{})))
                       : reason_to_wait(*line.first)});
  }
  for (const auto& [what, held] : dependencies_.held(state_))
    all.push_back({held.front(), held.size(), "for " + what});
  if (!in_doubt_.empty())
    all.push_back({*in_doubt_.begin(), in_doubt_.size(), "for a check of the hardware"});
  return all;
}

Result<std::string> Coordinator::drain(const std::string& place) {
  const std::size_t colon =
      state_.node_names.contains(place) ? std::string::npos : place.rfind(':');
  Drained drained{.node = place.substr(0, colon)};
  const auto named = state_.node_names.find(drained.node);
  Strings known;
  if (named == state_.node_names.end()) {
    for (const auto& [name, node] : state_.node_names) known.push_back(name);
    return fail("the run has no node {}\n  hint: it has {}", quote(drained.node),
                known.empty() ? "none yet" : shorten(join(known, ", "), 300));
  }
  if (colon != std::string::npos) {
    const std::string wanted = place.substr(colon + 1);
    for (const Gpu& gpu : state_.nodes[named->second].info.inventory.gpus) {
      known.push_back(gpu.id);
      if (gpu.id == wanted || gpu.uuid == wanted) drained.gpu = gpu.id;
    }
    if (drained.gpu.empty()) {
      return fail("node {} has no GPU {}\n  hint: it has {}", quote(drained.node), quote(wanted),
                  known.empty() ? "none" : join(known, ", "));
    }
  }
  record(drained);
  const Node& node = state_.nodes[named->second];
  Strings running;
  for (const auto& [attempt, shard] : state_.running) {
    for (const Seat& seat : state_.running_attempt(attempt)->seats) {
      const auto is_drained = [&](int gpu) {
        return node.info.inventory.gpus[gpu].id == drained.gpu;
      };
      if (seat.node == named->second &&
          (drained.gpu.empty() || std::any_of(seat.gpus.begin(), seat.gpus.end(), is_drained)))
        running.push_back(state_.shards[shard].spec.id);
    }
  }
  return fmt::format(
      "{} gets no more work; {}", place,
      running.empty() ? "nothing runs there" : "still running there: " + join(running, ", "));
}

}  // namespace coord
