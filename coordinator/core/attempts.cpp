#include "coordinator/core/attempts.h"

#include <algorithm>

#include "common/model/service.h"
#include "coordinator/core/splitting.h"
#include "coordinator/metrics/measures.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

// A withdrawn attempt gives its number back.
int lowest_free_number(const Shard& shard) {
  std::vector<bool> taken(shard.attempts.size() + 2);
  for (const Attempt& attempt : shard.attempts) {
    if (static_cast<std::size_t>(attempt.number) < taken.size()) taken[attempt.number] = true;
  }
  return static_cast<int>(std::find(taken.begin() + 1, taken.end(), false) - taken.begin());
}

const NodeReport* report_with(const Attempt& attempt, Ending ending) {
  const auto found = std::find_if(attempt.reports.begin(), attempt.reports.end(),
                                  [&](const NodeReport& one) { return one.ending == ending; });
  return found == attempt.reports.end() ? nullptr : &*found;
}

// Judges an attempt that broke off with the run. A failure that one node has reported stands,
// unless another node was lost, which may have caused the failure.
Judgement judge_in_part(const ShardSpec& spec, const Attempt& attempt) {
  Judgement judgement{Outcome::Lost, std::string(kBrokeOff)};
  if (report_with(attempt, Ending::Lost) != nullptr) return judgement;
  for (const NodeReport& report : attempt.reports) {
    if (report.ending > Ending::TimedOut) continue;
    if (report.ending == Ending::TimedOut || !report.fault.empty())
      judgement = judge(spec, {&report, 1});
    for (const RankReport& rank : report.ranks) {
      if (rank.interrupted || !is_failure(rank.account.outcome)) continue;
      judgement = {rank.account.outcome,
                   fmt::format("rank {}: {}", rank.rank, rank.account.reason)};
    }
  }
  return judgement;
}

}  // namespace

Attempts::Attempts(Recorder& run) : run_(run), state_(run.state()) {
  while (!state_.running.empty()) {
    const Attempt& attempt = *state_.running_attempt(state_.running.begin()->first);
    if (!attempt.company) {
      end(attempt);
      continue;
    }
    // Its company's attempt is whole, and will be shared out again.
    for (const std::size_t seat : std::set(attempt.awaited))
      run_.record(NodeReported{attempt.id, seat});
    run_.record(AttemptWithdrawn{attempt.id});
  }
}

const Attempt& Attempts::start(const WorkItem& work, std::vector<Seat> seats,
                               std::optional<ShardIndex> server) {
  const AttemptId id = state_.last_attempt + 1;
  run_.record(AttemptStarted{id, lowest_free_number(state_.shards[work.shard]), work,
                             std::move(seats), std::nullopt, server});
  musters_[id] = {};
  const Attempt& attempt = *state_.running_attempt(id);
  assign(attempt, 0, {});
  return attempt;
}

void Attempts::assign(const Attempt& attempt, std::size_t seat, const std::vector<int>& ports) {
  const Shard& shard = state_.shards[attempt.turn.shard];
  const ShardSpec& spec = shard.spec_of(attempt.turn.part);
  Assignment assignment{
      .attempt = attempt.id,
      .number = attempt.number,
      .spec = spec,
      .only_cases = attempt.turn.only_cases.empty() ? spec.cases : attempt.turn.only_cases,
      .share = share_of(shard, attempt.turn.part),
      .seat = static_cast<int>(seat),
      .ports = ports,
      .hash_seed = state_.run.request.hash_seed()};
  assignment.spec.forecast = {};
  // A retry runs fresh and alone, so that a second failure needs no control.
  if (attempt.turn.round > 0) make_plain(assignment.spec);
  assignment.spec.demand.share = attempt.seats[seat].share;
  if (!attempt.seats[seat].is_packed) assignment.spec.demand.footprint.reset();
  if (attempt.server) {
    const Attempt& server = state_.shards[*attempt.server].attempts.back();
    assignment.server = server.id;
    add_service_ports(assignment.spec, server.ports);
  }
  assignment.spec.cases.clear();
  if (!attempt.turn.only_cases.empty()) assignment.spec.case_globs.clear();
  assignment.other_cases = std::exchange(assignment.spec.other_cases, {});
  for (const ShardSpec& other : std::exchange(assignment.spec.apart, {})) {
    assignment.other_cases.insert(assignment.other_cases.end(), other.cases.begin(),
                                  other.cases.end());
  }
  if (shard.known_failures && spec.role == Role::Test && !is_one_case(spec)) {
    std::ranges::copy_if(*shard.known_failures, std::back_inserter(assignment.known_failures),
                         [&](const KnownFailure& one) { return one.covers_shard(spec.id); });
  }
  for (const Seat& one : attempt.seats) {
    const NodeInfo& peer = state_.nodes[one.node].info;
    assignment.peers.push_back({peer.address, peer.network, peer.host});
  }
  const NodeIndex node = attempt.seats[seat].node;
  for (const int gpu : attempt.seats[seat].gpus)
    assignment.gpus.push_back(state_.nodes[node].info.inventory.gpus[gpu]);
  if (assignment.spec.ranks_per_node == 0)
    assignment.spec.ranks_per_node = std::max<int>(1, static_cast<int>(assignment.gpus.size()));
  run_.send(node, Assign{std::move(assignment)});
}

void Attempts::receive(NodeIndex from, Message message) {
  const std::optional<std::size_t> seat = awaited_seat(state_, attempt_of(message), from);
  if (!seat) return;
  const Attempt& attempt = *state_.running_attempt(attempt_of(message));
  if (const auto* reserved = std::get_if<Reserved>(&message)) {
    on_reserved(attempt, *seat, reserved->ports);
  } else if (const auto* waiting = std::get_if<Waiting>(&message)) {
    run_.record(AttemptWaits{
        attempt.id, fmt::format("on {}, {}", state_.nodes[from].info.name, waiting->reason)});
  } else if (auto* failing = std::get_if<Failing>(&message)) {
    on_failing(attempt, *seat, std::move(*failing));
  } else if (const auto* serving = std::get_if<Serving>(&message)) {
    run_.record(ServerChanged{attempt.id, serving->is_up, serving->ports});
  } else if (std::holds_alternative<Active>(message)) {
    run_.send(attempt.seats.front().node, std::move(message));
  } else if (std::holds_alternative<Alarm>(message)) {
    tell_others(attempt, *seat, message);
  } else if (const auto* daemon = std::get_if<StartDaemon>(&message)) {
    // Only the head may ask, and only for the attempt's own nodes.
    if (*seat == 0 && attempt.awaited.contains(daemon->seat))
      run_.send(attempt.seats[daemon->seat].node, *daemon);
  }
}

void Attempts::tell_others(const Attempt& attempt, std::size_t seat, const Message& message) {
  for (const std::size_t other : attempt.awaited) {
    if (other != seat) run_.send(attempt.seats[other].node, message);
  }
}

void Attempts::on_reserved(const Attempt& attempt, std::size_t seat,
                           const std::vector<int>& ports) {
  Muster& muster = musters_.at(attempt.id);
  const bool is_alone = attempt.seats.size() == 1;
  if (seat != muster.reserved || (muster.stopped && !is_alone)) return;
  if (seat == 0) muster.ports = ports;
  // One after the other: see the order of seats in `place`.
  if (++muster.reserved < attempt.seats.size())
    return assign(attempt, muster.assigned++, muster.ports);
  if (state_.waiting.contains(attempt.id)) run_.record(AttemptBegan{attempt.id});
  if (is_alone) return;
  for (const Seat& one : attempt.seats) run_.send(one.node, Begin{attempt.id});
}

void Attempts::on_failing(const Attempt& attempt, std::size_t seat, Failing failing) {
  Muster& muster = musters_.at(attempt.id);
  muster.witnesses.insert(seat);
  if (!muster.failing) {
    failing.first.outcome = CaseOutcome::Failed;
    tell_others(attempt, seat, failing);
    muster.failing = std::move(failing);
  }
  record_failure_if_witnessed(attempt);
}

// The loss of one node can make the others fail. So a failure is recorded only when every node is
// known to have been alive at the time.
void Attempts::record_failure_if_witnessed(const Attempt& attempt) {
  const Muster& muster = musters_.at(attempt.id);
  if (!muster.failing || attempt.first_failure) return;
  for (std::size_t seat = 0; seat < attempt.seats.size(); ++seat) {
    const bool ended_well =
        !attempt.awaited.contains(seat) && attempt.reports[seat].ending <= Ending::TimedOut;
    if (!muster.witnesses.contains(seat) && !ended_well) return;
  }
  run_.record(AttemptFailing{attempt.id, muster.failing->first, muster.failing->outcome,
                             muster.failing->uses_libraries});
}

std::optional<ClosedAttempt> Attempts::report(AttemptId id, std::size_t seat, NodeReport report,
                                              Duration hold) {
  if (hold > Duration{}) musters_.at(id).lives_until = run_.now() + hold;
  const Attempt& attempt = *state_.running_attempt(id);
  run_.record(NodeReported{id, seat, std::move(report)});
  record_failure_if_witnessed(attempt);
  stop(id, StopKind::PeerEnded);
  return attempt.awaited.empty() ? std::optional(close(attempt)) : std::nullopt;
}

void Attempts::stop(AttemptId id, StopKind kind) {
  Muster& muster = musters_.at(id);
  const Attempt& attempt = *state_.running_attempt(id);
  // An attempt that has begun ignores a Withdrawn, so a server must hear of a later stop too.
  const bool ends_server =
      kind == StopKind::PeerEnded && state_.spec_of(attempt.turn).role == Role::Service;
  const bool is_news =
      !std::exchange(muster.stopped, true) || kind > StopKind::PeerEnded || ends_server;
  const bool ends_upload = kind == StopKind::Hurried ||
                           (state_.stopping && state_.stopping->cause != StopCause::MaxFailures);
  for (const std::size_t seat : std::set(attempt.awaited)) {
    if (seat >= muster.assigned) {
      run_.record(NodeReported{id, seat, {.ending = Ending::Cancelled}});
    } else if (is_news) {
      run_.send(attempt.seats[seat].node, Stop{id, kind, ends_upload});
    }
  }
}

void Attempts::give_up(AttemptId id, std::string reason, StopKind kind) {
  if (std::exchange(musters_.at(id).given_up, std::move(reason)).empty() ||
      kind > StopKind::Withdrawn)
    stop(id, kind);
}

ClosedAttempt Attempts::close(const Attempt& attempt) {
  Muster muster = std::move(musters_.extract(attempt.id).mapped());
  ClosedAttempt closed{Judged{&attempt}, attempt.turn.shard, muster.lives_until};
  if (const NodeReport* refusal = report_with(attempt, Ending::Refused)) {
    closed.end = Withdrawn{attempt.turn, refusal->fault, std::move(muster.given_up)};
    run_.record(AttemptWithdrawn{attempt.id});
  } else {
    end(attempt);
  }
  return closed;
}

void Attempts::end(const Attempt& attempt) {
  const ShardSpec& spec = state_.spec_of(attempt.turn);
  const bool is_whole = attempt.awaited.empty() && report_with(attempt, Ending::Refused) == nullptr;
  const Judgement judgement = with_first_failure(
      attempt, is_whole ? weigh_readings(state_, attempt, judge(spec, attempt.reports))
                        : judge_in_part(spec, attempt));
  for (const std::size_t seat : std::set(attempt.awaited)) {
    run_.record(
        NodeReported{attempt.id, seat, {.ending = Ending::Lost, .fault = std::string(kBrokeOff)}});
  }
  const WorkItem& work = attempt.turn;
  run_.record(AttemptEnded{attempt.id, {work.shard, work.part, work.round}, judgement, !is_whole});
}

}  // namespace coord
