#include "agent/core/session_machine.h"

#include <utility>

namespace coord {
namespace {

// Until the coordinator says how long it may be silent.
constexpr Duration kFirstTimeout = std::chrono::seconds(30);
constexpr Duration kUnheardTeardown = std::chrono::minutes(2);

}  // namespace

SessionMachine::SessionMachine(Parts parts, bool serves_many_runs)
    : info_(parts.info),
      shell_(parts.shell),
      node_(parts.node),
      leases_(parts.leases),
      setup_(parts.setup),
      serves_many_runs_(serves_many_runs),
      run_{.node_timeout = kFirstTimeout} {}

void SessionMachine::check_silence(Duration now) {
  if (now <= keep_until()) return;
  end(SessionEnd::LostTouch, "the coordinator was silent for " + format_duration(run_.node_timeout),
      now);
}

void SessionMachine::hear_stranger(Duration now) {
  end(SessionEnd::LostTouch, "the coordinator has dropped this node from the run, or was restarted",
      now);
}

void SessionMachine::receive(Message message, std::string bytes, Duration now) {
  if (end_) return;
  const bool was_welcomed = setup_.phase() != SetupMachine::Phase::Absent;
  if (auto* welcome = std::get_if<Welcome>(&message)) {
    if (was_welcomed) return;
    run_ = std::move(*welcome);
    shell_.on_welcome(run_);
    setup_.begin();
  } else if (const auto* delivery = std::get_if<Delivery>(&message)) {
    setup_.receive(*delivery, std::move(bytes), now);
  } else if (std::holds_alternative<TearDown>(message)) {
    owes_torn_down_ = true;
  } else if (const auto* reject = std::get_if<Reject>(&message)) {
    // An agent that serves run after run may suit the next run.
    const bool stays = was_welcomed && serves_many_runs_;
    end(stays ? SessionEnd::LostTouch : SessionEnd::Rejected, "refused: " + reject->reason, now);
  } else if (std::holds_alternative<Farewell>(message)) {
    shell_.answer_at_once();  // The coordinator waits for that.
    end(SessionEnd::RunOver, "the run is over", now);
  } else if (auto* assign = std::get_if<Assign>(&message)) {
    const AttemptId attempt = assign->assignment.attempt;
    if (attempts_.contains(attempt)) return;
    const AttemptId server = assign->assignment.server;
    attempts_[attempt] = &shell_.open_attempt(std::move(assign->assignment), std::move(bytes));
    if (server == 0) return;
    auto link = attempts_.contains(server) ? attempts_[server]->link_for_clients() : nullptr;
    attempts_[attempt]->use_server(link ? std::move(link) : std::make_shared<ServerLink>());
  } else if (const auto found = attempts_.find(attempt_of(message)); found != attempts_.end()) {
    found->second->receive(message, now);
  }
}

void SessionMachine::end(SessionEnd how, const std::string& reason, Duration now) {
  if (end_ >= how || (end_ == SessionEnd::RunOver && how != SessionEnd::Dismissed)) return;
  shell_.on_end(how, reason);
  end_ = how;
  end_reason_ = reason;
  for (auto& [attempt, machine] : attempts_) machine->abandon(now);
}

void SessionMachine::advance(Duration now) {
  // A coordinator that asked for `teardown`, and says farewell, has given up on it.
  const Duration limit =
      owes_torn_down_ && end_ == SessionEnd::RunOver ? Duration{} : kUnheardTeardown;
  if (attempts_.empty() && (end_ || owes_torn_down_))
    setup_.end(end_ ? std::optional(limit) : std::nullopt, now);
  if (end_) return;
  if (setup_.phase() == SetupMachine::Phase::Ready && !status_) {
    shell_.on_joined();
    shell_.send(Join{info_, setup_.has_copy()}, {});
    leases_.serve(run_);
    status_ = NodeStatus{.gpus = std::vector<GpuStatus>(info_.inventory.gpus.size())};
  }
  if (setup_.phase() != SetupMachine::Phase::Over) return;
  // The coordinator answers this with Reject.
  if (!status_ && !std::exchange(told_fault_, true))
    shell_.send(Join{info_, setup_.has_copy(), setup_.fault()}, {});
  if (std::exchange(owes_torn_down_, false)) shell_.send(TornDown{setup_.late_fault()}, {});
}

bool SessionMachine::close_done_attempts() {
  std::vector<AttemptId> done;
  for (const auto& [attempt, machine] : attempts_) {
    if (machine->is_done()) done.push_back(attempt);
  }
  for (const AttemptId attempt : done) {
    attempts_.erase(attempt);
    shell_.close_attempt(attempt);
  }
  return !done.empty() && (end_ || owes_torn_down_);
}

void SessionMachine::send_status() {
  if (!status_ || end_) return;
  NodeStatus status = leases_.status();
  status.shortage = node_.shortage();
  if (status == *status_) return;
  status_ = status;
  shell_.send(Status{std::move(status)}, {});
}

void SessionMachine::send(const Message& message, std::string_view bytes) {
  if (!std::holds_alternative<FileChunk>(message)) send_status();
  shell_.send(message, bytes);
}

SessionEnd SessionMachine::leave() {
  const SessionEnd how = end_.value();
  leases_.rest();
  // After LostTouch the next session takes this one's place, and the node never counts as missing.
  if (how >= SessionEnd::Rejected) shell_.send(Leave{end_reason_}, {});
  shell_.answer_at_once();
  return how;
}

}  // namespace coord
