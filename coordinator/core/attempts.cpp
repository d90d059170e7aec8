// The coordinator's side of an attempt: getting its nodes ready, and hearing them out.
#include <algorithm>

#include "coordinator/core/coordinator.h"
#include "coordinator/core/verdict.h"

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

void Coordinator::start_attempt(const Turn& turn, std::vector<Seat> seats) {
  const AttemptId id = state_.last_attempt + 1;
  record(AttemptStarted{id, lowest_free_number(state_.shards[turn.shard]), turn, std::move(seats)});
  musters_[id] = {};
  assign(*state_.running_attempt(id), 0, {});
}

void Coordinator::assign(const Attempt& attempt, std::size_t seat, const std::vector<int>& ports) {
  Assignment assignment{.attempt = attempt.id,
                        .number = attempt.number,
                        .spec = state_.shards[attempt.turn.shard].spec,
                        .only_cases = attempt.turn.only_cases,
                        .seat = static_cast<int>(seat),
                        .ports = ports};
  for (const Seat& one : attempt.seats) {
    const NodeInfo& peer = state_.nodes[one.node].info;
    assignment.peers.push_back({peer.address, peer.network});
  }
  const NodeIndex node = attempt.seats[seat].node;
  for (const int gpu : attempt.seats[seat].gpus) {
    assignment.gpus.push_back(state_.nodes[node].info.inventory.gpus[gpu]);
  }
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
  } else if (const auto* daemon = std::get_if<StartDaemon>(&message)) {
    // Only the head may ask, and only for the attempt's own nodes.
    const Attempt* attempt = state_.running_attempt(daemon->attempt);
    if (awaited_seat(attempt, from) == 0 && attempt->awaited.contains(daemon->seat)) {
      step_.sends.push_back({attempt->seats[daemon->seat].node, *daemon});
    }
  }
}

void Coordinator::on_reserved(const Attempt& attempt, std::size_t seat,
                              const std::vector<int>& ports) {
  Muster& muster = musters_.at(attempt.id);
  if (muster.stopped || seat >= muster.assigned || !muster.reserved.insert(seat).second) return;
  for (; muster.assigned < attempt.seats.size(); ++muster.assigned)
    assign(attempt, muster.assigned, ports);
  if (muster.reserved.size() < attempt.seats.size()) return;
  for (const Seat& one : attempt.seats) step_.sends.push_back({one.node, Begin{attempt.id}});
}

void Coordinator::on_report(AttemptId id, std::size_t seat, NodeReport report, Duration hold) {
  if (hold > Duration{}) held_until_[id] = now_ + hold;
  record(NodeReported{id, seat, std::move(report)});
  stop_attempt(id, StopKind::PeerEnded);
}

void Coordinator::stop_attempt(AttemptId id, StopKind kind) {
  Muster& muster = musters_.at(id);
  const Attempt& attempt = *state_.running_attempt(id);
  const bool is_news = !std::exchange(muster.stopped, true) || kind != StopKind::PeerEnded;
  for (const std::size_t seat : std::set(attempt.awaited)) {
    if (seat >= muster.assigned) {
      record(NodeReported{id, seat, {.ending = Ending::Cancelled}});
    } else if (is_news) {
      step_.sends.push_back({attempt.seats[seat].node, Stop{id, kind}});
    }
  }
  if (attempt.awaited.empty()) close_attempt(id);
}

void Coordinator::close_attempt(AttemptId id) {
  musters_.erase(id);
  const auto held = held_until_.extract(id);
  const Attempt& attempt = *state_.running_attempt(id);
  const ShardIndex index = attempt.turn.shard;
  const Shard& shard = state_.shards[index];

  std::optional<FollowUp> next;
  const auto refusal =
      std::find_if(attempt.reports.begin(), attempt.reports.end(),
                   [](const NodeReport& one) { return one.ending == Ending::Refused; });
  if (refusal != attempt.reports.end()) {
    const std::string reason = "no node could start it: " + refusal->fault;
    next = FollowUp{attempt.turn, kWaitAfterRefusal};
    record(AttemptWithdrawn{id});
    if (++open_.at(index).refusals >= kMaxRefusals) return drop_part(index, reason);
  } else {
    const Turn turn{index, attempt.turn.part, attempt.turn.round};
    record(AttemptEnded{id, turn, judge(shard.spec, attempt.reports)});
    next = follow_up(shard, attempt);
  }

  if (state_.stopping && is_stopped(shard.spec)) return drop_part(index, state_.stopping->reason);
  if (!next) return finish_part(index);
  queue_.push(shard.spec, std::move(next->turn),
              std::max(now_ + next->delay, held ? held.mapped() : Duration{}));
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
