#include "agent/core/lifecycle.h"

#include <algorithm>

namespace coord {
namespace {

using namespace std::chrono_literals;

// With kCancelGrace, these leave the coordinator time to write its reports within 5 s.
constexpr Duration kHurriedAfter = 1200ms;
constexpr Duration kHurriedLastGrace = 200ms;
// A process that outlives SIGKILL for so long is stuck in a driver.
constexpr Duration kKillWait = 30s;
constexpr Duration kInspectionLimit = 30s;

std::string describe(const Result<ExitStatus>& exit) {
  return exit ? exit->describe() : "did not start: " + exit.error().message;
}

bool succeeded(const Result<ExitStatus>& exit) { return exit && exit->code == 0; }

}  // namespace

Lifecycle::Lifecycle(const Assignment& assignment)
    : attempt_(assignment.attempt),
      is_head_(assignment.seat == 0),
      is_alone_(assignment.peers.size() == 1),
      has_before_(!assignment.spec.before.empty()),
      has_after_(!assignment.spec.after.empty()),
      timeout_(assignment.spec.timeout),
      idle_timeout_(is_head_ ? assignment.spec.idle_timeout : std::nullopt) {}

Orders Lifecycle::prepared(Prepared prepared, Duration now) {
  if (stop_) return collect();
  has_survey_ = prepared.has_survey;
  phase_ = Phase::Reserved;
  return is_alone_ ? begin(now) : Orders{Reserved{attempt_, std::move(prepared.ports)}};
}

Orders Lifecycle::unprepared(const std::string& reason, bool refused) {
  report_.fault = reason;
  if (refused) report_.ending = Ending::Refused;
  return collect();
}

Orders Lifecycle::begin(Duration now) {
  if (phase_ != Phase::Reserved) return {};
  deadline_ = now + timeout_;
  heard_ = now;
  if (!has_before_) return run_test();
  phase_ = Phase::Before;
  return {RunStage{Stage::Before}};
}

Orders Lifecycle::run_test() {
  phase_ = Phase::Running;
  if (is_head_) return {RunStage{has_survey_ ? Stage::Survey : Stage::Main}};
  return early_daemon_ ? start_daemon(*early_daemon_) : Orders{};
}

Orders Lifecycle::start_daemon(std::string script) {
  if (phase_ == Phase::Running) return {RunStage{Stage::Daemon, std::move(script)}};
  early_daemon_ = std::move(script);
  return {};
}

Orders Lifecycle::exited(Stage stage, const Result<ExitStatus>& exit, Duration now) {
  if (stage == Stage::Main && exit) report_.exit = *exit;
  const Phase expected = stage == Stage::Before    ? Phase::Before
                         : stage == Stage::Inspect ? Phase::Inspecting
                         : stage == Stage::After   ? Phase::After
                                                   : Phase::Running;
  if (phase_ != expected) return {};
  switch (stage) {
    case Stage::Before:
      if (succeeded(exit)) return run_test();
      report_.fault = "`before` " + describe(exit);
      break;
    case Stage::Survey:
      // If that failed, the test itself will show why.
      return {RunStage{Stage::Main}};
    case Stage::Main:
      test_ended_itself_ = exit.has_value();
      if (!exit) report_.fault = exit.error().message;
      break;
    case Stage::Daemon:
      if (succeeded(exit)) return {};
      report_.late_fault = "the launcher's daemon " + describe(exit);
      break;
    case Stage::Inspect: break;
    case Stage::After:
      if (!succeeded(exit)) report_.late_fault = "`after` " + describe(exit);
      break;
  }
  return clear(now);
}

Orders Lifecycle::inspect(Duration now) {
  phase_ = Phase::Inspecting;
  deadline_ = now + kInspectionLimit;
  return {RunStage{Stage::Inspect}};
}

Orders Lifecycle::clear(Duration now) {
  phase_ = after_began_ ? Phase::LastClearing : Phase::Clearing;
  Duration grace = kGrace;
  if (stop_ == StopKind::Hurried)
    grace = phase_ == Phase::Clearing ? kCancelGrace : kHurriedLastGrace;
  deadline_ = now + grace + kKillWait;
  return {ClearTree{grace}};
}

Orders Lifecycle::cleared(Strings leftovers, Duration now) {
  if (phase_ != Phase::Clearing && phase_ != Phase::LastClearing) return {};
  if (phase_ == Phase::Clearing && test_ended_itself_) report_.leftovers = std::move(leftovers);
  if (phase_ == Phase::LastClearing || !has_after_) return collect();
  phase_ = Phase::After;
  after_began_ = true;
  deadline_ = now + (stop_ == StopKind::Hurried ? kHurriedAfter : timeout_);
  return {RunStage{Stage::After}};
}

Orders Lifecycle::keeper_gone(bool lapsed, Duration now) {
  if (phase_ < Phase::Before || phase_ == Phase::Done) return {};
  if (lapsed) report_.ending = Ending::Lost;
  report_.fault = lapsed ? "its node lost touch with the coordinator"
                         : "the process that watched over it was killed";
  phase_ = after_began_ ? Phase::LastClearing : Phase::Clearing;
  return cleared({}, now);
}

Orders Lifecycle::stop(StopKind kind, Duration now) {
  if (stop_ >= kind || (kind == StopKind::Withdrawn && phase_ > Phase::Reserved)) return {};
  stop_ = kind;
  switch (phase_) {
    case Phase::Preparing:
    case Phase::Reserved:
      report_.ending = kind == StopKind::Withdrawn ? Ending::Refused : Ending::Cancelled;
      return phase_ == Phase::Reserved ? collect() : Orders{};
    case Phase::Before:
    case Phase::Running:
      if (kind != StopKind::PeerEnded) report_.ending = Ending::Cancelled;
      return clear(now);
    case Phase::Inspecting: return kind == StopKind::PeerEnded ? Orders{} : clear(now);
    case Phase::Clearing:
    case Phase::LastClearing: return kind == StopKind::Hurried ? clear(now) : Orders{};
    case Phase::After:
      if (kind == StopKind::Hurried)
        deadline_ = std::min(deadline_.value_or(now), now + kHurriedAfter);
      break;
    case Phase::Done: break;
  }
  return {};
}

std::optional<Duration> Lifecycle::deadline() const {
  if (!deadline_ || !idle_timeout_ || phase_ > Phase::Running) return deadline_;
  return std::min(*deadline_, heard_ + *idle_timeout_);
}

Orders Lifecycle::tick(Duration now) {
  if (const auto due = deadline(); !due || now < *due) return {};
  if (phase_ == Phase::Clearing || phase_ == Phase::LastClearing) {
    report_.late_fault = fmt::format("some of its processes still lived {} after SIGKILL",
                                     format_duration(kKillWait));
    Orders orders = cleared({}, now);
    orders.insert(orders.begin(), DropKeeper{});
    return orders;
  }
  if (phase_ <= Phase::Running) {
    report_.ending = Ending::TimedOut;
    report_.fell_silent = now < deadline_;
    if (phase_ == Phase::Before) report_.fault = "in `before`";
    return inspect(now);
  }
  if (phase_ == Phase::Inspecting) {
    return clear(now);
  }
  if (stop_ != StopKind::Hurried) {
    report_.late_fault = "`after` timed out after " + format_duration(timeout_);
    return inspect(now);
  }
  if (report_.ending == Ending::Finished) {
    report_.ending = Ending::Cancelled;
  }
  return clear(now);
}

Orders Lifecycle::collect() {
  phase_ = Phase::Done;
  deadline_.reset();
  return {Collect{report_, !test_ended_itself_}};
}

}  // namespace coord
