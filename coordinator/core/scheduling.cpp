// From the queue to seats, and what to do when there are none.
#include <algorithm>

#include "coordinator/core/coordinator.h"
#include "coordinator/core/misfit.h"

namespace coord {

void Coordinator::schedule() {
  if (roster_ == Roster::Gathering) return;
  queue_.offer(now_, [&](const Turn& turn) {
    return start_if_room(turn, Reach::Free) || leave_out_if_unfit(turn);
  });
  const auto is_shared = [](const Node& node) {
    return node.is_usable() && !node.status.shared_with.empty();
  };
  // Only now, so that nothing queues behind another run on GPUs that could work meanwhile.
  if (std::any_of(state_.nodes.begin(), state_.nodes.end(), is_shared)) {
    queue_.offer(now_, [&](const Turn& turn) { return start_if_room(turn, Reach::Contested); });
  }
  move_waiting_attempts();
}

bool Coordinator::start_if_room(const Turn& turn, Reach reach) {
  const ShardSpec& spec = state_.shards[turn.shard].spec;
  if (spec.role == Role::Expansion) {
    expand(turn.shard, {}, {Outcome::Passed});
    return true;
  }
  for (const std::string& lock : spec.demand.locks) {
    const auto held = locks_held_until_.find(lock);
    if (held != locks_held_until_.end() && now_ < held->second) return false;
  }
  std::set<Hardware> paused = suspicion_.paused();
  if (const auto trial = trials_.find(turn.shard); trial != trials_.end()) {
    // A control keeps off other suspects, if it can, so that its failure points at one.
    if (trial->second.control_failure.empty()) paused.erase(trial->second.suspect);
    if (!fits(state_, spec.demand, {Reach::Ever, &paused})) paused.clear();
  }
  auto seats =
      place(state_, demand_of(spec, turn), {reach, &paused, nullptr, &suspicion_.strikes()});
  if (seats.empty()) return false;
  start_attempt(turn, std::move(seats));
  return true;
}

bool Coordinator::leave_out_if_unfit(const Turn& turn) {
  const Shard& shard = state_.shards[turn.shard];
  const auto pretends = [](const Node& node) {
    return node.info.inventory.simulated || (node.lost && node.taken.empty());
  };
  std::string excuse;
  if (shard.spec.demand.needs.real_gpu && state_.simulates_gpus() &&
      std::all_of(state_.nodes.begin(), state_.nodes.end(), pretends)) {
    excuse = "it requires a real GPU";
  } else {
    const auto unfit = roster_ == Roster::Final ? misfit(state_, shard.spec.demand) : std::nullopt;
    if (!unfit) return false;
    if (!state_.run.options.allow_unfit || !unfit->cluster_too_small || !shard.attempts.empty() ||
        shard.spec.role != Role::Test) {
      drop_part(turn.shard, unfit->reason);
      return true;
    }
    excuse = unfit->reason;
  }
  if (--open_.at(turn.shard).parts_left == 0) end_shard(turn.shard, {Outcome::Skipped, excuse});
  return true;
}

// An attempt that queues behind another run gives its place up when it can have free GPUs instead,
// or when it keeps a shard of this run from free ones.
void Coordinator::move_waiting_attempts() {
  for (const auto& [id, reason] : std::map(state_.waiting)) {
    const Attempt& attempt = *state_.running_attempt(id);
    if (musters_.at(id).stopped) continue;
    const Leeway without_it{Reach::Free, &suspicion_.paused(), &attempt};
    const std::vector<Seat> free =
        place(state_, demand_of(state_.shards[attempt.turn.shard].spec, attempt.turn), without_it);
    const std::vector<const Turn*> queued = queue_.fronts();
    const bool is_in_the_way = std::any_of(queued.begin(), queued.end(), [&](const Turn* turn) {
      return fits(state_, demand_of(state_.shards[turn->shard].spec, *turn), without_it);
    });
    if (!is_in_the_way && (free.empty() || free == attempt.seats)) continue;
    stop_attempt(id, StopKind::Withdrawn);
    return;  // One at a time, or all would give up their places for one free GPU.
  }
}

void Coordinator::give_up_waiting(Duration wait) {
  const std::string waited = fmt::format("the --wait of {} passed: ", format_duration(wait));
  const std::string other_run = state_.waiting.empty() ? "" : state_.waiting.begin()->second;
  queue_.offer(now_, [&](const Turn& turn) {
    const Demand& demand = state_.shards[turn.shard].spec.demand;
    const std::string reason = busy_obstacle(state_, demand).value_or(other_run);
    if (reason.empty() || misfit(state_, demand)) return false;
    drop_part(turn.shard, waited + reason);
    return true;
  });
  for (const auto& [id, reason] : std::map(state_.waiting)) {
    if (!std::exchange(musters_.at(id).given_up, waited + reason).empty()) continue;
    stop_attempt(id, StopKind::Withdrawn);
  }
}

}  // namespace coord
