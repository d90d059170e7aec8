#include "agent/core/attempt_machine.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "agent/core/conclusion.h"
#include "common/base/overloaded.h"
#include "common/model/service.h"

namespace coord {
namespace {

constexpr Duration kBetweenFailureLooks = std::chrono::seconds(1);
// For the artifacts of a run that is being stopped.
constexpr Duration kLastUpload = std::chrono::seconds(1);

}  // namespace

AttemptMachine::AttemptMachine(Parts parts, std::string shown_id, Duration now)
    : assignment_(parts.assignment),
      attempt_(assignment_.attempt),
      send_(std::move(parts.send)),
      node_(parts.node),
      leases_(parts.leases),
      harness_(parts.harness),
      executor_(parts.executor),
      lifecycle_(assignment_),
      witness_(assignment_, node_, [this](const Failing& failing) { tell(failing); }),
      next_failure_look_(now + kBetweenFailureLooks) {
  if (assignment_.spec.case_timeout) case_timer_.emplace(*assignment_.spec.case_timeout);
  if (assignment_.spec.role == Role::Service) clients_ = std::make_shared<ServerLink>();
  leases_.claim(assignment_, std::move(shown_id), now);
}

AttemptMachine::~AttemptMachine() { leases_.forget(attempt_); }

void AttemptMachine::receive(const Message& message, Duration now) {
  if (std::holds_alternative<Begin>(message)) {
    carry_out(lifecycle_.begin(now));
  } else if (const auto* daemon = std::get_if<StartDaemon>(&message)) {
    carry_out(lifecycle_.start_daemon(daemon->script));
  } else if (const auto* alarm = std::get_if<Alarm>(&message)) {
    carry_out(lifecycle_.hear(alarm->kind, now, alarm->is_for_case));
  } else if (std::holds_alternative<Active>(message)) {
    lifecycle_.had_output(now);
  } else if (const auto* failing = std::get_if<Failing>(&message)) {
    witness_.confirm(*failing);
  } else if (const auto* room = std::get_if<ArtifactRoom>(&message)) {
    harness_.admit_artifacts(*room);
  } else if (const auto* order = std::get_if<Stop>(&message)) {
    stop(*order, now);
  }
}

void AttemptMachine::stop(const Stop& order, Duration now) {
  is_hurried_ |= order.kind == StopKind::Hurried;
  is_upload_limited_ |= order.ends_upload;
  if (phase_ == Phase::Claiming) return carry_out(lifecycle_.unprepared("", true));
  carry_out(lifecycle_.stop(order.kind, now));
  if (phase_ < Phase::Running) executor_.stop_waiting();
}

void AttemptMachine::abandon(Duration now) {
  look_for_failure();
  is_abandoned_ = true;
  stop({attempt_, StopKind::Hurried}, now);
}

std::optional<Duration> AttemptMachine::advance(Duration now) {
  // Heartbeats wake the agent often enough for this.
  if (now >= next_failure_look_) {
    look_for_failure();
    next_failure_look_ = now + kBetweenFailureLooks;
  }
  if (phase_ == Phase::Claiming) follow_claim();
  const std::optional<Duration> due = phase_ == Phase::Running ? supervise(now) : std::nullopt;
  if (phase_ == Phase::HandingOver) hand_over(now);
  // The server's machine may have had its turn already.
  if (awaits_server_stacks() && server_->request == ServerLink::Stacks::Wanted) return now;
  return phase_ == Phase::Uploading ? upload(now) : due;
}

void AttemptMachine::follow_claim() {
  const Claim& claim = leases_.claim_of(attempt_);
  if (claim.step == Claim::Step::Refused)
    return carry_out(lifecycle_.unprepared(claim.reason, true));
  if (claim.step == Claim::Step::Granted) {
    if (!node_.shortage().empty()) return carry_out(lifecycle_.unprepared("", true));
    phase_ = Phase::SettingUp;
    return harness_.reserve();
  }
  if (claim.reason.empty() || claim.reason == waited_for_) return;
  waited_for_ = claim.reason;
  send_(Waiting{attempt_, waited_for_});
}

// A shortage passes, so it isn't held against the node or the shard.
void AttemptMachine::refuse(const Error& error) {
  const bool is_short = !node_.look_for_shortage().empty();
  carry_out(lifecycle_.unprepared(is_short ? "" : error.message, true));
}

void AttemptMachine::reserved(const Result<>& result) {
  if (!result) return refuse(result.error());
  executor_.open();
}

void AttemptMachine::opened(const Result<>& result) {
  if (result) return harness_.prepare();
  if (!lifecycle_.is_stopped() && !node_.look_for_shortage().empty())
    return carry_out(lifecycle_.unprepared("", true));
  carry_out(lifecycle_.no_container(result.error().message));
}

void AttemptMachine::prepared(const Result<>& result, Duration now) {
  // The coordinator must know that the wait is over, even if no Begin is needed.
  if (!waited_for_.empty() && assignment_.peers.size() == 1) send_(Reserved{attempt_});
  if (!result) return carry_out(lifecycle_.unprepared(result.error().message, false));
  Result<Prepared> ready = harness_.open_output();
  if (!ready) return refuse(ready.error());
  prepared_ = std::move(*ready);
  phase_ = Phase::WarmingUp;
  if (lifecycle_.is_stopped()) return warmed_up(now);
  executor_.warm_up();
}

void AttemptMachine::warmed_up(Duration now) {
  phase_ = Phase::Running;
  // The attempt never used this server, so it goes back to the queue for the next one.
  if (server_ && !server_->is_up) return carry_out(lifecycle_.unprepared("", true));
  ports_ = prepared_.ports;
  carry_out(lifecycle_.prepared(std::move(prepared_), now));
}

std::optional<Duration> AttemptMachine::supervise(Duration now) {
  const std::optional<Duration> idle_timeout = assignment_.spec.idle_timeout;
  if (idle_timeout &&
      (now >= next_output_look_ || now >= lifecycle_.deadline().value_or(next_output_look_))) {
    next_output_look_ = now + *idle_timeout / 10;
    if (harness_.has_printed()) {
      lifecycle_.had_output(now);
      if (assignment_.seat != 0) send_(Active{attempt_});
    }
  }
  // On a GPU that has failed, a test may hang, and its result would mean nothing.
  if (!leases_.fault_under(attempt_).empty()) carry_out(lifecycle_.stop(StopKind::Cancelled, now));
  if (server_ && !server_->is_up) carry_out(lifecycle_.service_gone(server_->end, now));
  if (clients_ && clients_->is_up && clients_->request == ServerLink::Stacks::Wanted) {
    clients_->request = ServerLink::Stacks::BeingTaken;
    executor_.run({Stage::Inspect});
  }
  const bool times_cases = case_timer_ && lifecycle_.is_running();
  if (times_cases && now >= case_timer_->next_look())
    carry_out(lifecycle_.cases_overran(case_timer_->look(harness_.running_cases(), now), now));
  carry_out(lifecycle_.tick(now));
  std::optional<Duration> due = lifecycle_.deadline();
  const auto wake_at = [&](Duration time) { due = std::min(time, due.value_or(time)); };
  if (idle_timeout) wake_at(next_output_look_);
  if (times_cases) wake_at(case_timer_->next_look());
  return due;
}

void AttemptMachine::inform_clients() {
  if (!clients_ || clients_->is_up == lifecycle_.is_serving()) return;
  clients_->is_up = lifecycle_.is_serving();
  send_(Serving{attempt_, clients_->is_up, ports_});
  if (clients_->is_up) return;
  const NodeReport& own = lifecycle_.report();
  if (std::string fault = leases_.fault_under(attempt_); !fault.empty()) {
    clients_->end = {.ending = Ending::Cancelled};
    end_by_gpu_fault(clients_->end, std::move(fault));
  } else if (own.ending != Ending::Finished || own.fault.empty()) {
    clients_->end = {.ending = Ending::Lost, .fault = "its service was lost"};
  } else {
    harness_.drain_output();
    clients_->end = {.fault =
                         with_last_words("its service died: " + own.fault, harness_.log_end())};
  }
}

bool AttemptMachine::awaits_server_stacks() const {
  return hang_ && server_ && server_->is_up && server_->request != ServerLink::Stacks::Unwanted;
}

void AttemptMachine::carry_out(const Orders& orders) {
  inform_clients();
  witness_.review(lifecycle_.report());
  for (const Order& order : orders) {
    std::visit(Overloaded{
                   [&](const RunStage& run) {
                     if (run.stage != Stage::Harvest) return run_stage(run);
                     plans_harvest_ = true;
                     harness_.plan_harvest();
                   },
                   [&](const ClearTree& clear) { executor_.clear(clear.grace); },
                   [&](const DropKeeper&) { executor_.drop(); },
                   [&](const Collect& last) { collect(last); },
                   [&](const Reserved& reserved) { send_(reserved); },
                   [&](const Alarm& alarm) { send_(alarm); },
               },
               order);
  }
}

void AttemptMachine::harvest_planned() {
  plans_harvest_ = false;
  if (lifecycle_.is_harvesting()) run_stage({Stage::Harvest});
}

void AttemptMachine::run_stage(const RunStage& order) {
  // What one stage printed must not be taken for the next one's.
  if (std::exchange(has_run_stage_, true)) harness_.drain_output();
  if (order.stage == Stage::Inspect) {
    hang_ = {leases_.describe(attempt_)};
    if (server_) server_->request = std::max(server_->request, ServerLink::Stacks::Wanted);
  }
  executor_.run(order);
}

void AttemptMachine::wants_daemon(const StartDaemon& request) {
  if (request.seat == 0) return carry_out(lifecycle_.start_daemon(request.script));
  send_(request);
}

void AttemptMachine::stage_ended(Stage stage, const Result<ExitStatus>& exit, Duration now) {
  if (stage == Stage::Inspect && clients_ && clients_->is_up) {
    clients_->stacks = harness_.take_stacks();
    clients_->request = ServerLink::Stacks::Unwanted;
  }
  if (!exit && exit.error().number == EAGAIN)
    return carry_out(lifecycle_.starved(stage, node_.note_lack_of_pids(), now));
  if (stage == Stage::Main && exit && lifecycle_.is_running() && !clients_) {
    if (assignment_.spec.launcher == Launcher::None) {
      // An exit with 0 is judged only at the next look, and most attempts have ended by then.
      unjudged_exit_ = *exit;
      if (exit->code != 0) judge_exit();
    } else if (exit->code != 0) {
      witness_.see({.message = "the launcher " + exit->describe()});
    }
  }
  carry_out(lifecycle_.exited(stage, exit, now));
}

void AttemptMachine::rank_ended(int rank, ExitStatus exit, Duration now) {
  if (phase_ != Phase::Running || !harness_.runs_rank(rank)) return;
  if (!lifecycle_.is_running()) return harness_.note_exit(rank, exit);
  harness_.drain_output();
  std::optional<RankFailure> failure =
      harness_.judge_rank(rank, exit, lifecycle_.knows_of_failure());
  if (failure) {
    failure->first.message = fmt::format("rank {}: {}", rank, failure->first.message);
    witness_.see(failure->first, failure->outcome);
  }
  // To mpirun every other code is a failure, even one that a framework takes for a skip.
  const bool upsets_launcher = exit.code != 0 && assignment_.spec.launcher == Launcher::Mpi;
  carry_out(lifecycle_.rank_ended(failure || upsets_launcher, now));
}

void AttemptMachine::cleared(Strings leftovers, Duration now) {
  carry_out(lifecycle_.cleared(std::move(leftovers), now));
}

void AttemptMachine::keeper_gone(bool lapsed, Duration now) {
  carry_out(lifecycle_.keeper_gone(lapsed, now));
}

void AttemptMachine::container_gone(const std::string& reason) {
  carry_out(lifecycle_.container_gone(reason));
}

void AttemptMachine::look_for_failure() {
  if (witness_.has_seen() || (phase_ != Phase::Running && phase_ != Phase::HandingOver)) return;
  if (unjudged_exit_) judge_exit();
  witness_.review_output(phase_ == Phase::Running ? harness_.matched() : collected_.report.matched);
  if (!lifecycle_.is_running()) return;
  if (auto first = harness_.failed_case()) witness_.see(std::move(*first));
}

// Only the test's framework knows what an exit code means.
void AttemptMachine::judge_exit() {
  harness_.drain_output();
  if (auto failure = harness_.judge_rank(0, *std::exchange(unjudged_exit_, std::nullopt), false))
    witness_.see(std::move(failure->first), failure->outcome);
}

void AttemptMachine::tell(const Failing& failing) {
  // Whoever preempts a job signals its tests too.
  if (is_abandoned_ || node_.has_stop_signal() || lifecycle_.report().ending == Ending::Lost ||
      !leases_.fault_under(attempt_).empty())
    return;
  // While the attempt concludes, the harness is busy on another thread. The report has this fact.
  send_(Failing{failing.attempt, failing.first, failing.outcome,
                phase_ == Phase::Running && harness_.uses_libraries()});
}

void AttemptMachine::collect(Collect order) {
  phase_ = Phase::HandingOver;
  collected_ = std::move(order);
  collected_.report.matched = harness_.close_output();
  if (clients_ || collected_.report.exit.value_or(ExitStatus{}).code != 0)
    collected_.report.log_end = harness_.log_end();
  executor_.close();
}

void AttemptMachine::hand_over(Duration now) {
  if (!executor_.is_closed()) return;
  const NodeReport& report = collected_.report;
  const bool has_passed =
      report.ending == Ending::Finished && report.exit && report.exit->code == 0;
  if (!std::exchange(gave_back_, true) || is_hurried_)
    leases_.give_back(attempt_, is_hurried_, now, has_passed);
  if (!plans_harvest_ && !awaits_server_stacks() &&
      leases_.claim_of(attempt_).step == Claim::Step::Returned)
    conclude();
}

void AttemptMachine::conclude() {
  phase_ = is_abandoned_ ? Phase::Done : Phase::Concluding;
  if (is_abandoned_) return;
  NodeReport& report = collected_.report;
  add_gpu_use(report, leases_.claim_of(attempt_), leases_.fault_under(attempt_));
  for (std::string& warning : executor_.take_warnings())
    report.warnings.push_back(std::move(warning));
  if (hang_ && server_) hang_->server_stacks = server_->stacks;
  harness_.conclude(std::exchange(collected_, {}), hang_.value_or(HangNotes{}));
}

void AttemptMachine::concluded(NodeReport report, std::vector<std::uint64_t> artifact_sizes) {
  phase_ = Phase::Uploading;
  witness_.conclude(report);
  collected_.report = std::move(report);
  if (!artifact_sizes.empty() && !is_abandoned_)
    send_(ArtifactSizes{attempt_, std::move(artifact_sizes)});
}

std::optional<Duration> AttemptMachine::upload(Duration now) {
  if (!is_abandoned_) {
    if (is_upload_limited_ && !upload_ends_at_) upload_ends_at_ = now + kLastUpload;
    const auto left_out = harness_.upload(upload_ends_at_ && now >= *upload_ends_at_);
    if (!left_out) return upload_ends_at_;
    Strings& warnings = collected_.report.warnings;
    warnings.insert(warnings.end(), left_out->begin(), left_out->end());
    send_(Report{attempt_, std::move(collected_.report)});
  }
  phase_ = Phase::Done;
  return std::nullopt;
}

}  // namespace coord
