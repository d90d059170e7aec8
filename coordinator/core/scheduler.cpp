#include "coordinator/core/scheduler.h"

#include <algorithm>

#include "coordinator/schedule/misfit.h"

namespace coord {

Scheduler::Scheduler(Recorder& run, Attempts& attempts, const Triage& triage,
                     const Services& services, Duration earlier_tests_end)
    : run_(run), state_(run.state()), attempts_(attempts), triage_(triage), services_(services) {
  for (const Shard& shard : state_.shards) {
    if (shard.has_unheard_attempt()) hold_locks(shard.spec, earlier_tests_end);
    if (!shard.verdict) expect(shard.spec);
  }
}

Demand Scheduler::demand_for(const WorkItem& work) const {
  return demand_of(state_.spec_of(work), work);
}

Demand Scheduler::beside(const Attempt& server, const WorkItem& client) const {
  Demand demand = demand_for(client);
  demand.on_nodes = {state_.nodes[server.seats.front().node].info.name};
  return demand;
}

// A client for which a server is free is pinned to that server's node.
Demand Scheduler::demand_at_server(const WorkItem& work) const {
  const std::vector<const Attempt*> servers =
      services_.open_to_clients(state_.spec_of(work).demand.service);
  return servers.empty() ? demand_for(work) : beside(*servers.front(), work);
}

void Scheduler::observe(const Attempt& ended) {
  packing_.observe(ended);
  if (ended.neighbours.empty())
    return estimates_.observe(state_.shards[ended.turn.shard].spec, ended.end - ended.start);
  for (const ShardIndex other : ended.neighbours) {
    const Shard& guest = state_.shards[other];
    if (guest.spec.demand.guest_of == ended.turn.shard && !guest.attempts.empty() &&
        !guest.attempts.back().judgement)
      attempts_.stop(guest.attempts.back().id, StopKind::Cancelled);
  }
}

void Scheduler::enqueue(WorkItem work, Duration not_before) {
  const Demand& demand = state_.spec_of(work).demand;
  if (not_before == Duration{} && PairBacklog::takes(demand))
    return pairs_.push(std::move(work), demand);
  push(std::move(work), not_before);
}

void Scheduler::push(WorkItem work, Duration not_before) {
  const Standing standing = estimates_.standing_of(state_, work);
  Demand demand = demand_for(work);
  queue_.push(std::move(demand), std::move(work), standing, not_before);
}

void Scheduler::hold_locks(const ShardSpec& spec, Duration until) {
  for (const std::string& lock : spec.demand.locks) locks_held_until_[lock] = until;
  for (const ShardSpec& part : spec.apart) hold_locks(part, until);
}

const std::string* Scheduler::held_lock_of(const WorkItem& work) const {
  for (const std::string& lock : state_.spec_of(work).demand.locks) {
    const auto lost = locks_held_until_.find(lock);
    if (state_.held_locks.contains(lock) ||
        (lost != locks_held_until_.end() && run_.now() < lost->second))
      return &lock;
  }
  return nullptr;
}

void Scheduler::review_nodes() {
  if (std::exchange(node_changes_seen_, run_.node_changes()) == run_.node_changes()) return;
  has_shared_node_ = std::any_of(state_.nodes.begin(), state_.nodes.end(), [](const Node& node) {
    return node.is_usable() && !node.status.shared_with.empty();
  });
  if (estimates_.see_nodes(state_)) planned_for_.reset();
}

void Scheduler::start_what_fits(const OnDeparture& on_departure) {
  if (roster_ == Roster::Gathering) return;
  // Each start is an event, after which the core calls this again and more pairs may be ready.
  for (WorkItem& work : pairs_.take_ready(state_)) push(std::move(work));
  replan();
  Reservations reserved(triage_.paused());
  const auto reserve = [&](const WorkItem& work) {
    const Demand demand = demand_at_server(work);
    if (!demand.service.empty() && demand.on_nodes.empty()) return;
    const bool is_packed = demand.footprint && demand.footprint->is_known();
    const bool can_starve =
        demand.exclusive || demand.all_gpus || demand.gpus > 1 || demand.nodes > 1 ||
        demand.cpus > 1 ||
        (demand.gpus == 1 && (demand.cpus == 1 || (!is_packed && queue_.has_shares())));
    if (can_starve && !work.goes_last && !demand.guest_of)
      reserved.add(state_, timetable_, demand, run_.now());
  };
  const auto offer = [&](Reach reach) {
    const auto take = [&](const WorkItem& work, std::optional<Duration> time) {
      if (!time && !reserved.empty()) time = estimates_.guess_for(state_, work);
      std::optional<Departure> departure;
      if (state_.shards[work.shard].spec.role == Role::Expansion) {
        departure = {Departure::Kind::Expands, work.shard};
      } else if (start_if_room(work, reach, reserved.barred_to(time), !reserved.empty())) {
        pairs_.note_departure(work);
        return true;
      } else if (reach == Reach::Free) {
        departure = departure_if_unfit(work);
        if (!departure) departure = departure_if_unserved(work);
      }
      if (!departure) return false;
      pairs_.note_departure(work);
      on_departure(*departure);
      return true;
    };
    queue_.offer(run_.now(), {take, [&] { return reserved.longest_gap(); }, reserve,
                              [this](const WorkItem& work) { return held_lock_of(work); }});
  };
  offer(Reach::Free);
  // Free GPUs come first. Only the work that found none queues behind another run.
  if (has_shared_node_) {
    reserved.clear();
    offer(Reach::Contested);
  }
  move_waiting_attempts(reserved.barred_to(std::nullopt));
}

// Chooses the queue's order again when the cluster has changed, or the queue has grown or shrunk by
// an eighth. Each plan starts from what really runs, which makes up for wrong estimates.
void Scheduler::replan() {
  const std::size_t size = queue_.size();
  if (planned_for_ &&
      8 * (std::max(size, *planned_for_) - std::min(size, *planned_for_)) <= *planned_for_)
    return;
  planned_for_ = size;
  queue_.set_scale(estimates_.scale());
  if (estimates_.take_revised(state_))
    queue_.revise([&](const WorkItem& work) { return estimates_.standing_of(state_, work); });
  queue_.let_all_in();
  packing_.replan(queue_, run_.now());
  if (queue_.group_count() < 2) return;
  queue_.set_scarcity(Scarcity(state_, queue_.loads()));

  Sketch sketch{.groups = queue_.sketch()};
  for (NodeIndex index = 0; index < state_.nodes.size(); ++index) {
    const Node& node = state_.nodes[index];
    if (!node.is_usable()) continue;
    std::vector<Duration>& gpus = sketch.free_at.emplace_back();
    for (int gpu = 0; gpu < static_cast<int>(node.taken.size()); ++gpu) {
      if (node.gpu_status(gpu).state >= GpuState::Busy) continue;
      const std::optional<Duration> busy = timetable_.busy_for(state_, {index, gpu}, run_.now());
      gpus.push_back(busy ? std::max(*busy, Duration(1)) : Duration{});
    }
  }
  queue_.set_order(best_order(sketch));
}

bool Scheduler::start_if_room(const WorkItem& work, Reach reach, const std::set<Hardware>& barred,
                              bool is_reserved) {
  if (held_lock_of(work) != nullptr) return false;
  const Demand demand = demand_for(work);
  if (demand.guest_of) return start_as_guest(work, demand);
  // A client ignores reservations: a shard that waits for the server's GPUs can only start when the
  // clients have ended.
  if (!demand.service.empty()) {
    return std::ranges::any_of(services_.open_to_clients(demand.service), [&](auto* server) {
      return start_at(work, beside(*server, work), {reach}, is_reserved, server);
    });
  }

  std::optional<std::set<Hardware>> own_bar = triage_.barred_to_control(work.shard);
  const bool keeps_clear = is_reserved && !own_bar;
  if (state_.spec_of(work).role == Role::Service) {
    own_bar = services_.barred_to(work.shard);
    own_bar->insert(barred.begin(), barred.end());
  }
  return start_at(
      work, demand,
      {.reach = reach, .paused = own_bar ? &*own_bar : &barred, .keeps_clear = keeps_clear},
      is_reserved);
}

bool Scheduler::start_as_guest(const WorkItem& work, const Demand& demand) {
  const std::vector<Attempt>& hosts = state_.shards[demand.guest_of.value_or(0)].attempts;
  if (hosts.empty() || hosts.back().judgement) return false;
  Seat seat{.node = hosts.back().seats.front().node,
            .gpus = hosts.back().seats.front().gpus,
            .share = 0,
            .is_packed = true};
  if (!state_.nodes[seat.node].is_usable()) return false;
  seat.gpus.resize(std::min<std::size_t>(seat.gpus.size(), demand.gpus));
  attempts_.start(work, {std::move(seat)});
  return true;
}

bool Scheduler::start_at(const WorkItem& work, const Demand& demand, Leeway leeway,
                         bool is_reserved, const Attempt* server) {
  const std::function<bool(Hardware)> may_join = [&](Hardware gpu) {
    return packing_.may_join(work, gpu);
  };
  leeway.strikes = &triage_.strikes();
  leeway.may_join = &may_join;
  std::vector<Seat> seats = place(state_, demand, leeway);
  if (seats.empty()) return false;

  const Attempt& attempt = attempts_.start(
      work, std::move(seats), server != nullptr ? std::optional(server->turn.shard) : std::nullopt);
  timetable_.note(
      state_, attempt.seats, demand.exclusive,
      {run_.now() + estimates_.guess_for(state_, work).value_or(Duration{}), is_reserved});
  return true;
}

std::optional<Departure> Scheduler::departure_if_unfit(const WorkItem& work) const {
  const Shard& shard = state_.shards[work.shard];
  const auto pretends = [](const Node& node) {
    return node.info.inventory.simulated || (node.lost && node.taken.empty());
  };
  const ShardSpec& spec = shard.spec_of(work.part);
  const Demand& demand = spec.demand;
  const ServiceSpec* service = !demand.service.empty() && spec.service ? &*spec.service : nullptr;
  if ((demand.needs.real_gpu || (service != nullptr && service->needs.real_gpu)) &&
      state_.simulates_gpus() && std::all_of(state_.nodes.begin(), state_.nodes.end(), pretends))
    return Departure{Departure::Kind::Excused, work.shard, "it requires a real GPU", work.part};
  if (roster_ != Roster::Final) return std::nullopt;
  std::optional<Misfit> unfit = misfit(state_, demand);
  if (!unfit && service != nullptr) unfit = misfit_of_service(state_, spec);
  if (!unfit) return std::nullopt;
  const bool has_begun =
      std::any_of(shard.attempts.begin(), shard.attempts.end(), [&](const Attempt& one) {
        return shard.spec.apart.empty() || &shard.spec_of(one.turn.part).demand == &demand;
      });
  const bool is_excused = state_.run.options.allow_unfit && unfit->cluster_too_small &&
                          !has_begun && shard.spec.role == Role::Test;
  return Departure{is_excused ? Departure::Kind::Excused : Departure::Kind::Dropped, work.shard,
                   unfit->reason, work.part};
}

// For work that runs only beside another attempt.
std::optional<Departure> Scheduler::departure_if_unserved(const WorkItem& work) const {
  using enum Departure::Kind;
  const Demand& demand = state_.spec_of(work).demand;
  if (demand.guest_of && state_.shards[*demand.guest_of].verdict)
    return Departure{Dropped, work.shard, "the control that it was to accompany has ended"};
  if (demand.service.empty()) return std::nullopt;
  if (const Judgement* verdict = services_.verdict_without(demand.service))
    return Departure{is_failure(verdict->outcome) ? Failed : Dropped, work.shard, verdict->reason};

  const std::vector<const Attempt*> servers = services_.open_to_clients(demand.service);
  if (servers.empty() || state_.is_working()) return std::nullopt;
  const std::set<Hardware> held = services_.held_gpus();
  const auto has_room = [&](const Attempt* server) {
    return fits(state_, beside(*server, work), {Reach::Ever, &held});
  };
  if (std::ranges::any_of(servers, has_room)) return std::nullopt;
  return Departure{Dropped, work.shard,
                   "its service's node has no room for the shard beside the server"};
}

// An attempt that queues behind another run gives its place up when it can have free GPUs instead,
// or when it keeps a shard of this run from free ones.
void Scheduler::move_waiting_attempts(const std::set<Hardware>& barred) {
  for (const auto& [id, reason] : state_.waiting) {
    if (attempts_.is_stopped(id)) continue;
    const Attempt& attempt = *state_.running_attempt(id);
    if (attempt.server || demand_for(attempt.turn).guest_of) continue;
    const Leeway without_it{Reach::Free, &barred, &attempt};
    const std::vector<Seat> free = place(state_, demand_for(attempt.turn), without_it);
    const std::vector<const WorkItem*> queued = queue_.fronts();
    const bool is_in_the_way = std::any_of(queued.begin(), queued.end(), [&](const WorkItem* work) {
      const Demand demand = demand_for(*work);
      return demand.service.empty() && !demand.guest_of && fits(state_, demand, without_it);
    });
    if (!is_in_the_way && (free.empty() || free == attempt.seats)) continue;
    // One at a time, or all would give up their places for one free GPU.
    return attempts_.stop(id, StopKind::Withdrawn);
  }
}

std::vector<WorkItem> Scheduler::remove_stopped() {
  for (WorkItem& work : pairs_.take_all()) push(std::move(work));
  return queue_.remove_if(
      [&](const WorkItem& work) { return state_.stops(state_.shards[work.shard].spec); });
}

std::optional<std::string> Scheduler::busy_obstacle_to(const WorkItem& work) const {
  Demand demand = demand_at_server(work);
  // The GPUs that its server holds are not busy, but it can't have them.
  if (const std::optional<ServiceSpec>& service = state_.spec_of(work).service;
      service && !demand.on_nodes.empty() && demand.gpus > 0)
    demand.gpus += service->gpus;
  return busy_obstacle(state_, demand);
}

void Scheduler::give_up_waiting(const std::string& waited, const OnDeparture& on_departure) {
  const std::string other_run = state_.waiting.empty() ? "" : state_.waiting.begin()->second;
  const auto give_up = [&](const WorkItem& work, std::optional<Duration> /*time*/) {
    const std::string reason = busy_obstacle_to(work).value_or(other_run);
    if (reason.empty() || misfit(state_, state_.spec_of(work).demand)) return false;
    on_departure({Departure::Kind::Dropped, work.shard, waited + reason});
    return true;
  };
  for (WorkItem& work : pairs_.take_all()) push(std::move(work));
  queue_.offer(run_.now(), {give_up});
  for (const auto& [id, reason] : state_.waiting) attempts_.give_up(id, waited + reason);
}

std::optional<std::string> Scheduler::obstacle() const {
  for (const auto& [id, reason] : state_.waiting)
    return fmt::format("{}: {}", state_.shards[state_.running.at(id)].spec.id, reason);
  for (const WorkItem* work : queue_.fronts()) {
    const ShardSpec& spec = state_.spec_of(*work);
    if (const auto unfit = misfit(state_, spec.demand)) return spec.id + " " + unfit->reason;
    if (const auto busy = busy_obstacle_to(*work)) {
      return fmt::format("{}{}: {}", spec.role == Role::Control ? "the control " : "", spec.id,
                         *busy);
    }
  }
  return std::nullopt;
}

std::string Scheduler::reason_to_wait(const WorkItem& work) const {
  const Demand demand = demand_for(work);
  if (roster_ == Roster::Gathering) return "for the nodes to join";
  if (const auto unfit = misfit(state_, demand)) return "for more nodes: it " + unfit->reason;
  if (const auto busy = busy_obstacle(state_, demand)) return "while " + *busy;
  for (const std::string& lock : demand.locks) {
    if (state_.held_locks.contains(lock)) return "for the lock " + quote(lock);
  }
  for (const auto& [node, lock] : state_.held_node_locks) {
    if (contains(demand.node_locks, lock))
      return "for a node with the lock " + quote(lock) + " free";
  }
  if (!demand.service.empty() && services_.open_to_clients(demand.service).empty())
    return "for its service";
  if (demand.guest_of) return "for the control that it accompanies";
  if (demand.footprint) return "for room on a GPU, and a CPU slot";
  if (fits(state_, demand, {Reach::Free, &triage_.paused()}))
    return "while the room that it could use is kept for another shard";
  const std::string room =
      demand.gpus > 0 ? count_of(demand.gpus, "free GPU") : count_of(demand.cpus, "free CPU slot");
  if (demand.nodes > 1) {
    return fmt::format("for {} nodes, with {} on each", demand.nodes,
                       demand.exclusive  ? "nothing else"
                       : demand.all_gpus ? "all GPUs"
                                         : room.c_str());
  }
  if (demand.exclusive) return "for a node to itself";
  return demand.all_gpus ? "for all GPUs of a node" : "for " + room;
}

std::vector<Wait> Scheduler::waits() const {
  std::vector<Wait> all;
  for (const Queue::Line& line : queue_.lines()) {
    const Duration delay = std::max(line.not_before.value_or(run_.now()) - run_.now(), Duration{});
    all.push_back({line.first->shard, line.length,
                   line.not_before
                       ? fmt::format("for {}, before it runs again", format_duration(delay))
                       : reason_to_wait(*line.first)});
  }
  if (const WorkItem* pair = pairs_.first())
    all.push_back({pair->shard, pairs_.size(), "for room on both of its nodes"});
  return all;
}

}  // namespace coord
