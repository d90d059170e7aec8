// The coordinator's side of an attempt: getting its nodes ready, and hearing them out.
#include <algorithm>

#include "coordinator/core/coordinator.h"
#include "coordinator/metrics/measures.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

constexpr int kMaxRefusals = 10;
constexpr Duration kWaitAfterRefusal = std::chrono::milliseconds(200);

// A withdrawn attempt gives its number back.
int lowest_free_number(const Shard& shard) {
  std::vector<bool> taken(shard.attempts.size() + 2);
  for (const Attempt& attempt : shard.attempts) {
    if (static_cast<std::size_t>(attempt.number) < taken.size()) taken[attempt.number] = true;
  }
  return static_cast<int>(std::find(taken.begin() + 1, taken.end(), false) - taken.begin());
}

std::optional<std::size_t> awaited_seat(const Attempt* attempt, NodeIndex node) {
  if (attempt == nullptr) return std::nullopt;
  for (const std::size_t seat : attempt->awaited) {
    if (attempt->seats[seat].node == node) return seat;
  }
  return std::nullopt;
}

}  // namespace

void Coordinator::start_attempt(const WorkItem& turn, std::vector<Seat> seats) {
  const AttemptId id = state_.last_attempt + 1;
  record(AttemptStarted{id, lowest_free_number(state_.shards[turn.shard]), turn, std::move(seats)});
  musters_[id] = {};
  const Attempt& attempt = *state_.running_attempt(id);
  timetable_.note(state_, attempt.seats, state_.nodes[attempt.seats.front().node].held_alone,
                  now_ + estimates_.time_of(state_, turn).value_or(Duration{}));
  assign(attempt, 0, {});
}

void Coordinator::assign(const Attempt& attempt, std::size_t seat, const std::vector<int>& ports) {
  Assignment assignment{.attempt = attempt.id,
                        .number = attempt.number,
                        .spec = state_.shards[attempt.turn.shard].spec,
                        .only_cases = attempt.turn.only_cases,
                        .share = share_of(attempt.turn),
                        .seat = static_cast<int>(seat),
                        .ports = ports};
  assignment.spec.forecast = {};
  for (const Seat& one : attempt.seats) {
    const NodeInfo& peer = state_.nodes[one.node].info;
    assignment.peers.push_back({peer.address, peer.network, peer.host});
  }
  const NodeIndex node = attempt.seats[seat].node;
  for (const int gpu : attempt.seats[seat].gpus) {
    assignment.gpus.push_back(state_.nodes[node].info.inventory.gpus[gpu]);
  }
  if (assignment.spec.ranks_per_node == 0)
    assignment.spec.ranks_per_node = std::max<int>(1, static_cast<int>(assignment.gpus.size()));
  step_.sends.push_back({node, Assign{std::move(assignment)}});
}

void Coordinator::receive(NodeIndex from, Message message) {
  if (auto* report = std::get_if<Report>(&message)) {
    if (const auto seat = awaited_seat(state_.running_attempt(report->attempt), from)) {
      on_report(report->attempt, *seat, std::move(report->report));
    }
  } else if (const auto* reserved = std::get_if<Reserved>(&message)) {
    const Attempt* attempt = state_.running_attempt(reserved->attempt);
    if (const auto seat = awaited_seat(attempt, from))
      on_reserved(*attempt, *seat, reserved->ports);
  } else if (auto* status = std::get_if<Status>(&message)) {
    on_status(from, std::move(status->status));
  } else if (const auto* waiting = std::get_if<Waiting>(&message)) {
    if (awaited_seat(state_.running_attempt(waiting->attempt), from)) {
      record(AttemptWaits{waiting->attempt,
                          fmt::format("on {}, {}", state_.nodes[from].info.name, waiting->reason)});
    }
  } else if (auto* failing = std::get_if<Failing>(&message)) {
    const Attempt* attempt = state_.running_attempt(failing->attempt);
    if (const auto seat = awaited_seat(attempt, from))
      on_failing(*attempt, *seat, std::move(*failing));
  } else if (const auto* active = std::get_if<Active>(&message)) {
    const Attempt* attempt = state_.running_attempt(active->attempt);
    if (awaited_seat(attempt, from)) step_.sends.push_back({attempt->seats.front().node, *active});
  } else if (const auto* alarm = std::get_if<Alarm>(&message)) {
    const Attempt* attempt = state_.running_attempt(alarm->attempt);
    if (!awaited_seat(attempt, from)) return;
    for (const std::size_t seat : attempt->awaited) {
      const NodeIndex node = attempt->seats[seat].node;
      if (node != from) step_.sends.push_back({node, *alarm});
    }
  } else if (const auto* daemon = std::get_if<StartDaemon>(&message)) {
    // Only the head may ask, and only for the attempt's own nodes.
    const Attempt* attempt = state_.running_attempt(daemon->attempt);
    if (awaited_seat(attempt, from) == 0 && attempt->awaited.contains(daemon->seat)) {
      step_.sends.push_back({attempt->seats[daemon->seat].node, *daemon});
    }
  }
}

void Coordinator::on_status(NodeIndex node, NodeStatus status) {
  if (status.gpus.size() != state_.nodes[node].taken.size()) return;
  if (!status.shortage.empty() && shortages_told_.insert(status.shortage).second)
    add_problem({.text = "a node is paused while " + status.shortage});
  record(NodeChanged{node, std::move(status)});
}

void Coordinator::on_failing(const Attempt& attempt, std::size_t seat, Failing failing) {
  Muster& muster = musters_.at(attempt.id);
  muster.witnesses.insert(seat);
  if (!muster.failing) {
    failing.first.outcome = CaseOutcome::Failed;
    for (const std::size_t other : attempt.awaited) {
      if (other != seat) step_.sends.push_back({attempt.seats[other].node, failing});
    }
    muster.failing = std::move(failing);
  }
  record_failure_if_witnessed(attempt);
}

// On several nodes a failure may follow from the loss of another, unless all were still there.
void Coordinator::record_failure_if_witnessed(const Attempt& attempt) {
  const Muster& muster = musters_.at(attempt.id);
  if (!muster.failing || attempt.first_failure) return;
  for (std::size_t seat = 0; seat < attempt.seats.size(); ++seat) {
    const bool ended_well =
        !attempt.awaited.contains(seat) && attempt.reports[seat].ending <= Ending::TimedOut;
    if (!muster.witnesses.contains(seat) && !ended_well) return;
  }
  record(AttemptFailing{attempt.id, muster.failing->first, muster.failing->outcome});
}

void Coordinator::on_reserved(const Attempt& attempt, std::size_t seat,
                              const std::vector<int>& ports) {
  Muster& muster = musters_.at(attempt.id);
  const bool is_alone = attempt.seats.size() == 1;
  if (seat != muster.reserved || (muster.stopped && !is_alone)) return;
  if (seat == 0) muster.ports = ports;
  // One after the other: see the order of seats in `place`.
  if (++muster.reserved < attempt.seats.size())
    return assign(attempt, muster.assigned++, muster.ports);
  if (state_.waiting.contains(attempt.id)) record(AttemptBegan{attempt.id});
  if (is_alone) return;
  for (const Seat& one : attempt.seats) step_.sends.push_back({one.node, Begin{attempt.id}});
}

void Coordinator::on_report(AttemptId id, std::size_t seat, NodeReport report, Duration hold) {
  if (hold > Duration{}) held_until_[id] = now_ + hold;
  const Attempt& attempt = *state_.running_attempt(id);
  // Another node may refuse for want of the head's ports.
  if (seat == 0) count_refusal(attempt.seats[seat].node, report);
  for (const std::string& warning : report.warnings) {
    add_problem({.text = fmt::format("{} on {}: {}", state_.shards[attempt.turn.shard].spec.id,
                                     state_.nodes[attempt.seats[seat].node].info.name, warning)});
  }
  record(NodeReported{id, seat, std::move(report)});
  record_failure_if_witnessed(attempt);
  stop_attempt(id, StopKind::PeerEnded);
}

void Coordinator::stop_attempt(AttemptId id, StopKind kind) {
  Muster& muster = musters_.at(id);
  const Attempt& attempt = *state_.running_attempt(id);
  const bool is_news = !std::exchange(muster.stopped, true) || kind > StopKind::PeerEnded;
  const bool ends_upload = kind == StopKind::Hurried ||
                           (state_.stopping && state_.stopping->cause != StopCause::MaxFailures);
  for (const std::size_t seat : std::set(attempt.awaited)) {
    if (seat >= muster.assigned) {
      record(NodeReported{id, seat, {.ending = Ending::Cancelled}});
    } else if (is_news) {
      step_.sends.push_back({attempt.seats[seat].node, Stop{id, kind, ends_upload}});
    }
  }
  if (attempt.awaited.empty()) close_attempt(id);
}

void Coordinator::close_attempt(AttemptId id) {
  const Muster muster = std::move(musters_.extract(id).mapped());
  const auto held = held_until_.extract(id);
  const Attempt& attempt = *state_.running_attempt(id);
  const ShardIndex index = attempt.turn.shard;
  const Shard& shard = state_.shards[index];
  for (const std::string& lock : shard.spec.demand.locks) {
    if (held) locks_held_until_[lock] = held.mapped();
  }
  for (const NodeReport& report : attempt.reports) {
    if (report.ending == Ending::Refused)
      return withdraw_attempt(attempt, report.fault, muster.given_up);
  }

  const Judgement judgement = with_first_failure(
      attempt, weigh_readings(state_, attempt, judge(shard.spec, attempt.reports)));
  record(AttemptEnded{id, {index, attempt.turn.part, attempt.turn.round}, judgement});
  discount_if_quarantined(attempt);
  suspicion_.observe(state_, attempt);

  if (state_.stopping && is_stopped(shard.spec)) return drop_part(index, state_.stopping->reason);
  std::optional<FollowUp> next = follow_up(shard, attempt);
  if (!next) return finish_part(index);
  // It must not take the last node down while other shards still need that.
  const auto usable = [](const Node& node) { return node.is_usable(); };
  next->turn.goes_last |=
      held && std::count_if(state_.nodes.begin(), state_.nodes.end(), usable) <= 1;
  enqueue(std::move(next->turn), std::max(now_ + next->delay, held ? held.mapped() : Duration{}));
}

// Without a fault, its GPUs turned out to be busy, or it was asked to give up its place.
void Coordinator::withdraw_attempt(const Attempt& attempt, const std::string& fault,
                                   const std::string& given_up) {
  const WorkItem turn = attempt.turn;
  const std::string reason = fault.empty() ? "" : "no node could start it: " + fault;
  const ShardSpec& spec = state_.shards[turn.shard].spec;
  record(AttemptWithdrawn{attempt.id});
  if (state_.stopping && is_stopped(spec)) return drop_part(turn.shard, state_.stopping->reason);
  if (!given_up.empty()) return drop_part(turn.shard, given_up);
  if (!reason.empty() && ++open_.at(turn.shard).refusals >= kMaxRefusals)
    return drop_part(turn.shard, reason);
  enqueue(turn, now_ + (reason.empty() ? Duration{} : kWaitAfterRefusal));
}

void Coordinator::node_lost(NodeIndex node, const std::string& reason, Duration hold) {
  if (state_.nodes[node].lost) return;
  record(NodeLost{node, reason});
  const std::string fault =
      fmt::format("node {} was lost: {}", state_.nodes[node].info.name, reason);
  for (const auto& [id, shard] : std::map(state_.running)) {
    if (const auto seat = awaited_seat(state_.running_attempt(id), node)) {
      on_report(id, *seat, {.ending = Ending::Lost, .fault = fault}, hold);
    }
  }
}

void Coordinator::abandon_attempts() {
  while (!state_.running.empty()) {
    const AttemptId id = state_.running.begin()->first;
    on_report(id, *state_.running_attempt(id)->awaited.begin(), {.ending = Ending::Cancelled});
  }
}

}  // namespace coord
