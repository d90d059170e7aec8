// From the queue to seats, and what to do when there are none.
#include <algorithm>

#include "coordinator/core/coordinator.h"
#include "coordinator/schedule/misfit.h"

namespace coord {

void Coordinator::schedule() {
  if (roster_ == Roster::Gathering && !state_.stopping) return;
  review_nodes();
  split_shards();
  if (roster_ == Roster::Gathering) return;
  replan();
  Reservations reserved(suspicion_.paused());
  const auto taker = [&](Reach reach) {
    return [&, reach](const WorkItem& turn, std::optional<Duration> time) {
      return start_if_room(turn, reach, reserved.barred_to(time), !reserved.empty()) ||
             (reach == Reach::Free && leave_out_if_unfit(turn));
    };
  };
  const auto reserve = [&](const WorkItem& turn) {
    const Demand demand = demand_of(state_.shards[turn.shard].spec, turn);
    const bool can_starve = demand.exclusive || demand.all_gpus || demand.gpus > 1 ||
                            demand.nodes > 1 || demand.cpus > 1 ||
                            (demand.gpus == 1 && (demand.cpus == 1 || queue_.has_shares()));
    if (can_starve && !turn.goes_last) reserved.add(state_, timetable_, demand, now_);
  };
  queue_.offer(now_, {taker(Reach::Free), [&] { return reserved.longest_gap(); }, reserve});
  // Only now, so that nothing queues behind another run on GPUs that could work meanwhile.
  if (has_shared_node_) {
    reserved.clear();
    queue_.offer(now_, {taker(Reach::Contested), [&] { return reserved.longest_gap(); }, reserve});
  }
  move_waiting_attempts(reserved.barred_to(std::nullopt));
}

void Coordinator::review_nodes() {
  if (!std::exchange(nodes_changed_, false)) return;
  has_shared_node_ = std::any_of(state_.nodes.begin(), state_.nodes.end(), [](const Node& node) {
    return node.is_usable() && !node.status.shared_with.empty();
  });
  if (estimates_.see_nodes(state_)) planned_for_.reset();
}

// Whenever the cluster has changed, or the queue has grown or shrunk by an eighth. That starts from
// what really runs, and so makes up for estimates that have proved wrong.
void Coordinator::replan() {
  const std::size_t size = queue_.size();
  if (planned_for_ &&
      8 * (std::max(size, *planned_for_) - std::min(size, *planned_for_)) <= *planned_for_)
    return;
  planned_for_ = size;
  queue_.set_scale(estimates_.scale());
  if (estimates_.take_revised())
    queue_.revise([&](const WorkItem& turn) { return estimates_.standing_of(state_, turn); });
  if (queue_.group_count() < 2) return;
  Sketch sketch{.groups = queue_.sketch()};
  for (NodeIndex index = 0; index < state_.nodes.size(); ++index) {
    const Node& node = state_.nodes[index];
    if (!node.is_usable()) continue;
    std::vector<Duration>& gpus = sketch.free_at.emplace_back();
    for (int gpu = 0; gpu < static_cast<int>(node.taken.size()); ++gpu) {
      if (node.gpu_status(gpu).state >= GpuState::Busy) continue;
      const std::optional<Duration> busy = timetable_.busy_for(state_, {index, gpu}, now_);
      gpus.push_back(busy ? std::max(*busy, Duration(1)) : Duration{});
    }
  }
  queue_.set_order(best_order(sketch));
}

bool Coordinator::start_if_room(const WorkItem& turn, Reach reach, const std::set<Hardware>& barred,
                                bool is_reserved) {
  const ShardSpec& spec = state_.shards[turn.shard].spec;
  if (spec.role == Role::Expansion) {
    expand(turn.shard, {}, {Outcome::Passed});
    return true;
  }
  for (const std::string& lock : spec.demand.locks) {
    const auto held = locks_held_until_.find(lock);
    if (held != locks_held_until_.end() && now_ < held->second) return false;
  }
  Leeway leeway{.reach = reach,
                .paused = &barred,
                .strikes = &suspicion_.strikes(),
                .keeps_clear = is_reserved};
  std::set<Hardware> other_suspects;
  if (const auto trial = trials_.find(turn.shard); trial != trials_.end()) {
    // A control keeps off other suspects, if it can, so that its failure points at one.
    other_suspects = suspicion_.paused();
    if (trial->second.control_failure.empty()) other_suspects.erase(trial->second.suspect);
    if (!fits(state_, spec.demand, {Reach::Ever, &other_suspects})) other_suspects.clear();
    leeway.paused = &other_suspects;
    leeway.keeps_clear = false;
  }
  auto seats = place(state_, demand_of(spec, turn), leeway);
  if (seats.empty()) return false;
  start_attempt(turn, std::move(seats));
  return true;
}

bool Coordinator::leave_out_if_unfit(const WorkItem& turn) {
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
void Coordinator::move_waiting_attempts(const std::set<Hardware>& barred) {
  for (const auto& [id, reason] : std::map(state_.waiting)) {
    const Attempt& attempt = *state_.running_attempt(id);
    if (musters_.at(id).stopped) continue;
    const Leeway without_it{Reach::Free, &barred, &attempt};
    const std::vector<Seat> free =
        place(state_, demand_of(state_.shards[attempt.turn.shard].spec, attempt.turn), without_it);
    const std::vector<const WorkItem*> queued = queue_.fronts();
    const bool is_in_the_way = std::any_of(queued.begin(), queued.end(), [&](const WorkItem* turn) {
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
  const auto give_up = [&](const WorkItem& turn, std::optional<Duration> /*time*/) {
    const Demand& demand = state_.shards[turn.shard].spec.demand;
    const std::string reason = busy_obstacle(state_, demand).value_or(other_run);
    if (reason.empty() || misfit(state_, demand)) return false;
    drop_part(turn.shard, waited + reason);
    return true;
  };
  queue_.offer(now_, {give_up});
  for (const auto& [id, reason] : std::map(state_.waiting)) {
    if (!std::exchange(musters_.at(id).given_up, waited + reason).empty()) continue;
    stop_attempt(id, StopKind::Withdrawn);
  }
}

}  // namespace coord
