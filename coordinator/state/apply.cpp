// How each event of the journal changes the state of a run.
#include <algorithm>

#include "coordinator/state/state.h"

namespace coord {
namespace {

class Applier {
 public:
  explicit Applier(State& state) : state_(state) {}

  Result<> operator()(const RunStarted& event) {
    state_.run = event;
    KnownFailures known = event.rules.known_failures;
    std::erase_if(known,
                  [&](const KnownFailure& one) { return one.has_expired(event.started_at); });
    if (!known.empty()) state_.known_failures = std::make_shared<KnownFailures>(std::move(known));
    return {};
  }

  Result<> operator()(const RunResumed& event) {
    if (event.first_node > state_.nodes.size() || event.first_shard > state_.shards.size())
      return fail("an unknown slice is resumed");
    state_.finished_slice.reset();
    state_.ended.reset();
    state_.stopping.reset();
    state_.is_resumed = true;
    state_.resumed_at = state_.now;
    state_.run.request.node_timeout = std::max(state_.run.request.node_timeout, event.node_timeout);
    state_.problems.resize(state_.problems.size() - std::exchange(state_.conclusions, 0));
    std::erase_if(state_.problems, [](const Problem& one) {
      return one.kind != Problem::Kind::Warning && !one.lasts;
    });
    for (Node& node : std::span(state_.nodes).subspan(event.first_node)) {
      node.from_earlier = true;
      node.broke_off |= !node.lost;
      if (!node.lost) node.lost = kBrokeOff;
    }
    for (std::size_t index = event.first_shard; index < state_.shards.size(); ++index) {
      Shard& shard = state_.shards[index];
      shard.superseded = shard.spec.role == Role::Analysis || shard.spec.role == Role::Control ||
                         shard.spec.role == Role::Census || shard.spec.role == Role::Company ||
                         shard.spec.role == Role::Service;
      shard.pending_verdict.reset();
      if (!shard.superseded && shard.verdict && shard.verdict->outcome == Outcome::NotRun)
        shard.verdict.reset();
    }
    return {};
  }

  Result<> operator()(const Drained& event) {
    state_.drained.push_back(event);
    for (Node& node : state_.nodes) drain(node, event);
    return {};
  }

  Result<> operator()(const NodeJoined& event) {
    const std::size_t gpus = event.node.inventory.gpus.size();
    NodeStatus status;
    for (const Gpu& gpu : event.node.inventory.gpus) {
      status.gpus.push_back({gpu.fault.empty() ? GpuState::Ok : GpuState::Quarantined, gpu.fault});
    }
    const auto [named, is_new] =
        state_.node_names.try_emplace(event.node.name, state_.nodes.size());
    if (!is_new) state_.nodes[std::exchange(named->second, state_.nodes.size())].replaced = true;
    state_.nodes.push_back({.info = event.node,
                            .status = std::move(status),
                            .taken = std::vector<int>(gpus),
                            .tenancies = std::vector<Tenancy>(gpus),
                            .free_gpus = static_cast<int>(gpus),
                            .free_cpus = event.node.cpus,
                            .has_copy = event.has_copy,
                            .local_pid = event.local_pid});
    for (std::size_t earlier = 0; !is_new && earlier + 1 < state_.nodes.size(); ++earlier)
      inherit_quarantines(state_.nodes.back(), state_.nodes[earlier]);
    for (const Drained& drained : state_.drained) drain(state_.nodes.back(), drained);
    state_.rooms.add(event.node);
    return {};
  }

  Result<> operator()(const NodeLost& event) {
    if (event.node >= state_.nodes.size()) return fail("an unknown node");
    state_.nodes[event.node].lost = event.reason;
    return {};
  }

  Result<> operator()(const NodeChanged& event) {
    if (event.node >= state_.nodes.size() ||
        event.status.gpus.size() != state_.nodes[event.node].taken.size()) {
      return fail("a status of no known node");
    }
    state_.nodes[event.node].status = event.status;
    return {};
  }

  Result<> operator()(const Quarantined& event) {
    if (event.node >= state_.nodes.size()) return fail("an unknown node");
    for (NodeIndex index = 0; index <= event.node; ++index) {
      if (index != event.node && state_.latest_of(index) != event.node) continue;
      Node& node = state_.nodes[index];
      if (event.gpu) {
        node.convicted[*event.gpu] = {{GpuState::Quarantined, event.evidence}};
      } else if (!node.failed_control) {
        node.quarantined = event.evidence;
        node.failed_control = !event.only_refuses;
      }
    }
    return {};
  }

  Result<> operator()(const AttemptWaits& event) {
    if (running(event.attempt) == nullptr) return fail("an unknown attempt waits");
    state_.waiting[event.attempt] = event.reason;
    return {};
  }

  Result<> operator()(const AttemptFailing& event) {
    if (running(event.attempt) == nullptr) return fail("an unknown attempt fails");
    running(event.attempt)->first_failure = event.first;
    running(event.attempt)->failed_as = std::max(event.outcome, Outcome::Failed);
    running(event.attempt)->failed_with_libraries = event.uses_libraries;
    return {};
  }

  Result<> operator()(const ServerChanged& event) {
    Attempt* server = running(event.attempt);
    if (server == nullptr) return fail("an unknown attempt serves");
    state_.serving.erase(event.attempt);
    if (!event.is_up) return {};
    state_.serving.insert(event.attempt);
    server->ready_at = state_.now;
    server->ports = event.ports;
    return {};
  }

  Result<> operator()(const EditsSeen& event) {
    state_.edits = event.hash;
    state_.was_ever_edited |= !event.hash.empty();
    return {};
  }

  Result<> operator()(const ShardAttributed& event) {
    if (event.shard >= state_.shards.size()) return fail("an unknown shard is attributed");
    state_.shards[event.shard].attributions = event.cases;
    state_.base = event.base;
    return {};
  }

  Result<> operator()(const AttemptBegan& event) {
    if (state_.waiting.erase(event.attempt) == 0) return fail("an attempt begins twice");
    running(event.attempt)->start = state_.now;
    return {};
  }

  Result<> operator()(const AttemptDiscounted& event) {
    const Shard* shard = open_shard(event.shard);
    auto* attempt =
        const_cast<Attempt*>(shard != nullptr ? shard->find_attempt(event.attempt) : nullptr);
    if (attempt == nullptr || !attempt->judgement) return fail("no such attempt to discount");
    attempt->judgement = {Outcome::Lost,
                          fmt::format("{}, after: {}", event.reason, attempt->judgement->reason)};
    attempt->discounted = true;
    state_.shards[event.shard].pending_verdict.reset();
    return {};
  }

  Result<> operator()(const VerdictPending& event) {
    if (open_shard(event.shard) == nullptr) return fail("a verdict on no open shard");
    state_.shards[event.shard].pending_verdict = event.verdict;
    return {};
  }

  Result<> operator()(const ShardAdded& event) {
    state_.shards.push_back({.spec = event.spec, .known_failures = state_.known_failures});
    return {};
  }

  Result<> operator()(const PartSkipped& event) {
    Shard* shard = open_shard(event.shard);
    if (shard == nullptr) return fail("a part of no open shard");
    shard->skipped_parts[event.part] = event.reason;
    return {};
  }

  Result<> operator()(const PlainRunOwed& event) {
    Shard* shard = open_shard(event.shard);
    if (shard == nullptr) return fail("a round of no open shard");
    shard->plain_runs.push_back(event);
    return {};
  }

  Result<> operator()(const ShardSplit& event) {
    Shard* shard = open_shard(event.shard);
    if (shard == nullptr || !shard->attempts.empty())
      return fail("a split of a shard that has begun");
    shard->portions = event.portions;
    return {};
  }

  Result<> operator()(const AttemptStarted& event) {
    Shard* shard = open_shard(event.turn.shard);
    if (shard == nullptr || event.seats.empty()) return fail("an attempt of no open shard");
    if (event.attempt <= state_.last_attempt) return fail("an attempt that started twice");
    const Demand& demand = shard->spec_of(event.turn.part).demand;
    Attempt attempt{event.attempt, event.number, event.turn, event.seats, state_.now};
    if (event.company) {
      if (event.company->task >= state_.shards.size()) return fail("an unknown company");
      attempt.company = std::make_shared<CompanyShare>(*event.company);
      attempt.start = event.company->start;
      for (const Attempt& whole : state_.shards[event.company->task].attempts) {
        attempt.neighbours = whole.neighbours;
        attempt.turn_share = whole.turn_share;
      }
    }
    if (event.server >= state_.shards.size()) return fail("an unknown server");
    if ((attempt.server = event.server)) ++state_.clients[*event.server];
    for (const Seat& seat : event.seats) {
      COORD_TRY(occupy(attempt, seat, demand.exclusive || event.turn.goes_alone));
      for (const std::string& lock : demand.node_locks)
        state_.held_node_locks.emplace(seat.node, lock);
      attempt.awaited.insert(attempt.reports.size());
      attempt.reports.emplace_back();
    }
    state_.held_locks.insert(demand.locks.begin(), demand.locks.end());
    if (!demand.affinity.empty()) state_.affinities.emplace(demand.affinity, event.seats[0].node);
    state_.last_attempt = event.attempt;
    state_.running[event.attempt] = event.turn.shard;
    shard->pending_verdict.reset();
    attempt.turn_seconds_at_start = turn_seconds_of(attempt);
    const Attempt& started = shard->attempts.emplace_back(std::move(attempt));
    if (started.seats.front().is_packed && !started.company) introduce(started);
    return {};
  }

  Result<> operator()(const NodeReported& event) {
    Attempt* attempt = running(event.attempt);
    if (attempt == nullptr || attempt->awaited.erase(event.seat) == 0) {
      return fail("a report that nobody waits for");
    }
    attempt->reports[event.seat] = event.report;
    return {};
  }

  Result<> operator()(const AttemptWithdrawn& event) {
    const auto attempt = close(event.attempt);
    COORD_TRY(attempt);
    std::erase_if(state_.shards[(*attempt)->turn.shard].attempts,
                  [&](const Attempt& one) { return one.id == event.attempt; });
    return {};
  }

  Result<> operator()(const AttemptEnded& event) {
    const auto attempt = close(event.attempt);
    COORD_TRY(attempt);
    (*attempt)->judgement = event.judgement;
    (*attempt)->excused = event.excused;
    (*attempt)->end = (*attempt)->company ? (*attempt)->company->end : state_.now;
    return {};
  }

  Result<> operator()(const ShardEnded& event) {
    Shard* shard = open_shard(event.shard);
    if (shard == nullptr) return fail("a verdict on no open shard");
    for (const Attempt& attempt : shard->attempts) {
      if (!attempt.judgement) return fail("a verdict on a shard that still runs");
    }
    shard->verdict = event.verdict;
    shard->nodes_at_end = state_.nodes.size();
    return {};
  }

  Result<> operator()(const ProblemFound& event) {
    state_.problems.push_back(event.problem);
    state_.conclusions += event.is_conclusion || state_.conclusions > 0 ? 1 : 0;
    return {};
  }

  Result<> operator()(const RunStopping& event) {
    state_.stopping = event;
    return {};
  }

  Result<> operator()(const SliceFinished& event) {
    state_.finished_slice = event;
    return {};
  }

  Result<> operator()(const RunEnded& event) {
    state_.ended = event;
    return {};
  }

 private:
  // A new agent knows nothing of failed controls or earlier Xids, so those quarantines carry over.
  // Faults that the old agent found at its start don't: the new one finds them again, unless they
  // have been mended.
  static void inherit_quarantines(Node& node, const Node& earlier) {
    if (earlier.info.name != node.info.name) return;
    if (earlier.failed_control) {
      node.quarantined = earlier.quarantined;
      node.failed_control = true;
    }
    for (int old = 0; old < static_cast<int>(earlier.taken.size()); ++old) {
      const Gpu& card = earlier.info.inventory.gpus[old];
      if (earlier.gpu_status(old).state != GpuState::Quarantined || !card.fault.empty()) continue;
      for (int gpu = 0; gpu < static_cast<int>(node.taken.size()); ++gpu) {
        if (node.info.inventory.gpus[gpu].uuid == card.uuid)
          node.convicted.emplace(gpu, earlier.convicted.contains(old)
                                          ? earlier.convicted.at(old)
                                          : Conviction{earlier.gpu_status(old)});
      }
    }
  }

  static void drain(Node& node, const Drained& drained) {
    constexpr const char* kReason = "taken out by `coord drain`";
    if (node.info.name != drained.node) return;
    if (drained.gpu.empty() && !node.quarantined) node.quarantined = kReason;
    for (int gpu = 0; gpu < static_cast<int>(node.taken.size()); ++gpu) {
      if (!drained.gpu.empty() && node.info.inventory.gpus[gpu].id == drained.gpu)
        node.convicted.emplace(gpu, Conviction{{GpuState::Quarantined, kReason}, true});
    }
  }

  Shard* open_shard(ShardIndex index) {
    return index < state_.shards.size() && !state_.shards[index].verdict ? &state_.shards[index]
                                                                         : nullptr;
  }

  Attempt* running(AttemptId id) { return const_cast<Attempt*>(state_.running_attempt(id)); }

  // The other attempts on its GPUs.
  std::set<Attempt*> tenants_beside(const Attempt& attempt) {
    std::set<Attempt*> others;
    for (const Seat& seat : attempt.seats) {
      for (const int gpu : seat.gpus) {
        const Tenancy& tenancy = state_.nodes[seat.node].tenancies[gpu];
        for (const AttemptId id : tenancy.attempts) {
          if (tenancy.packed > 0 && id != attempt.id) others.insert(running(id));
        }
      }
    }
    return others;
  }

  void introduce(const Attempt& newcomer) {
    std::set<Attempt*> all = tenants_beside(newcomer);
    all.insert(running(newcomer.id));
    for (Attempt* tenant : all) {
      // A failed tenant keeps its list, since its control needs the same neighbours.
      if (tenant->first_failure && !tenant->neighbours.empty()) continue;
      tenant->neighbours.clear();
      for (const Attempt* other : tenants_beside(*tenant))
        tenant->neighbours.push_back(other->turn.shard);
      std::ranges::sort(tenant->neighbours);
    }
  }

  // Call it before the tenants change.
  void count_turns(Tenancy& tenancy) const {
    const Duration passed = state_.now - std::exchange(tenancy.counted_until, state_.now);
    if (!tenancy.attempts.empty())
      tenancy.turn_seconds += to_seconds(passed) / static_cast<double>(tenancy.attempts.size());
  }

  [[nodiscard]] double turn_seconds_of(const Attempt& attempt) const {
    const Seat& seat = attempt.seats.front();
    return seat.gpus.empty() ? 0 : state_.nodes[seat.node].tenancies[seat.gpus[0]].turn_seconds;
  }

  Result<> occupy(const Attempt& attempt, const Seat& seat, bool alone) {
    if (seat.node >= state_.nodes.size()) return fail("an unknown node");
    Node& node = state_.nodes[seat.node];
    if (!attempt.server && (node.held_alone || (alone && node.attempts > 0)))
      return fail("an exclusive node is shared");
    if (seat.cpus < 0 || seat.cpus > node.free_cpus) return fail("too many CPU slots are given");
    for (const int gpu : seat.gpus) {
      if (static_cast<std::size_t>(gpu) >= node.taken.size()) return fail("an unknown GPU");
      if (seat.share < 0 || seat.share > kWholeGpu - node.taken[gpu])
        return fail("a GPU is given twice");
      node.free_gpus -= node.tenancies[gpu].attempts.empty() ? 1 : 0;
      count_turns(node.tenancies[gpu]);
      node.tenancies[gpu].attempts.push_back(attempt.id);
      node.taken[gpu] += seat.share;
    }
    if (!attempt.server) node.held_alone = alone;
    count(seat, +1);
    return {};
  }

  void vacate(AttemptId attempt, const Seat& seat) {
    Node& node = state_.nodes[seat.node];
    for (const int gpu : seat.gpus) {
      node.taken[gpu] -= seat.share;
      count_turns(node.tenancies[gpu]);
      std::erase(node.tenancies[gpu].attempts, attempt);
      node.free_gpus += node.tenancies[gpu].attempts.empty() ? 1 : 0;
    }
    count(seat, -1);
    node.held_alone &= node.attempts > 0;
  }

  void count(const Seat& seat, int sign) {
    Node& node = state_.nodes[seat.node];
    for (const int gpu : seat.gpus) {
      node.tenancies[gpu].packed += seat.is_packed ? sign : 0;
      node.tenancies[gpu].load += sign * seat.load;
    }
    node.free_cpus -= sign * seat.cpus;
    node.slotless += seat.cpus == 0 ? sign : 0;
    node.host_mib += sign * seat.host_mib;
    node.attempts += sign;
    state_.rooms.change(seat, -sign);
  }

  Result<Attempt*> close(AttemptId id) {
    Attempt* attempt = running(id);
    if (attempt == nullptr || !attempt->awaited.empty()) return fail("an attempt ends out of turn");
    const Demand& demand = state_.spec_of(attempt->turn).demand;
    for (const std::string& lock : demand.locks) state_.held_locks.erase(lock);

    if (attempt->server) --state_.clients[*attempt->server];
    // All at once, so that no GPU shows a second attempt between this one's start and end.
    for (const Seat& seat : attempt->seats) {
      vacate(id, seat);
      for (const std::string& lock : demand.node_locks)
        state_.held_node_locks.erase({seat.node, lock});
    }
    if (!attempt->neighbours.empty() && !attempt->company && state_.now > attempt->start) {
      attempt->turn_share = (turn_seconds_of(*attempt) - attempt->turn_seconds_at_start) /
                            to_seconds(state_.now - attempt->start);
    }
    state_.running.erase(id);
    state_.waiting.erase(id);
    state_.serving.erase(id);
    return attempt;
  }

  State& state_;
};

}  // namespace

Result<> apply(State& state, const Entry& entry) {
  state.now = entry.at;
  return std::visit(Applier(state), entry.event);
}

}  // namespace coord
