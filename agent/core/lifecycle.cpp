#include "agent/core/lifecycle.h"

#include <algorithm>
#include <csignal>
#include <utility>

namespace coord {
namespace {

using namespace std::chrono_literals;

// With kCancelGrace, these leave the coordinator time to write its reports within 5 s.
constexpr Duration kHurriedAfter = 1200ms;
constexpr Duration kHurriedLastGrace = 200ms;
// A process that outlives SIGKILL for so long is stuck in a driver.
constexpr Duration kKillWait = 30s;
constexpr Duration kInspectionLimit = 30s;
// For an Alarm to arrive.
constexpr Duration kRelayWait = 5s;
constexpr Duration kShortestHarvest = 10min;

std::string describe(const Result<ExitStatus>& exit) {
  return exit ? exit->describe() : "did not start: " + exit.error().message;
}

bool succeeded(const Result<ExitStatus>& exit) { return exit && exit->code == 0; }

}  // namespace

Lifecycle::Lifecycle(const Assignment& assignment)
    : attempt_(assignment.attempt),
      is_head_(assignment.seat == 0),
      nodes_(assignment.peers.size()),
      launcher_(assignment.spec.launcher),
      ends_with_head_(ends_with_head(assignment.spec)),
      has_workers_(!assignment.spec.workers.empty()),
      ranks_left_(assignment.spec.ranks_per_node),
      is_server_(assignment.spec.role == Role::Service),
      has_probe_(!assignment.spec.ready.empty()),
      has_before_(!assignment.spec.before.empty()),
      has_after_(!assignment.spec.after.empty()),
      timeout_(assignment.spec.timeout),
      idle_timeout_(is_head_ ? assignment.spec.idle_timeout : std::nullopt) {}

Orders Lifecycle::prepared(Prepared prepared, Duration now) {
  if (stop_) return collect();
  has_survey_ = prepared.has_survey;
  has_harvest_ = prepared.has_harvest;
  phase_ = Phase::Reserved;
  return nodes_ == 1 ? begin(now) : Orders{Reserved{attempt_, std::move(prepared.ports)}};
}

Orders Lifecycle::unprepared(const std::string& reason, bool refused) {
  report_.fault = reason;
  if (refused) report_.ending = Ending::Refused;
  return collect();
}

Orders Lifecycle::no_container(const std::string& reason) {
  if (stop_) return collect();
  report_.ending = Ending::NoContainer;
  return unprepared(reason, false);
}

Orders Lifecycle::begin(Duration now) {
  if (phase_ != Phase::Reserved) return {};
  deadline_ = now + timeout_;
  heard_ = now;
  if (!has_before_) return run_test(now);
  phase_ = Phase::Before;
  return {RunStage{Stage::Before}};
}

Orders Lifecycle::run_test(Duration now) {
  phase_ = Phase::Running;
  test_began_ = true;
  heard_ = now;
  if (has_probe_) probe_at_ = now;
  if (is_server_ && !has_probe_) probed(ExitStatus{}, now);
  if (launcher_ == Launcher::Mpi && !is_head_) return {};
  return {RunStage{has_survey_ ? Stage::Survey : Stage::Main}};
}

Orders Lifecycle::probed(const Result<ExitStatus>& exit, Duration now) {
  constexpr int kCommandNotFound = 127;
  if (!exit || exit->code == kCommandNotFound) {
    report_.fault = "`ready` " + describe(exit);
    return clear(now);
  }
  last_probe_ = *exit;
  is_ready_ = succeeded(exit);
  if (is_ready_) deadline_.reset();
  // The wait adds a twentieth to the start, and a slow server gets few probes.
  if (!is_ready_) probe_at_ = now + std::clamp<Duration>((now - heard_) / 20, 50ms, 2s);
  return {};
}

// The server may have been dying already when it was told to end.
void Lifecycle::judge_stopped_server(const ExitStatus& exit, Duration now) {
  const int signal = exit.code - 128;
  const bool was_in_time = now < deadline_.value_or(now) - kKillWait;
  if (std::set{SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE}.contains(signal) ||
      (signal == SIGKILL && was_in_time)) {
    report_.fault = exit.describe();
  } else if (exit.code != 0 && signal != SIGTERM && signal != SIGKILL) {
    report_.warnings.push_back("when it was stopped, the service " + exit.describe());
  }
}

Orders Lifecycle::start_daemon(std::string script) {
  if (phase_ != Phase::Running) return {};
  return {RunStage{Stage::Daemon, std::move(script)}};
}

Lifecycle::Phase Lifecycle::phase_of(Stage stage) {
  switch (stage) {
    case Stage::Before: return Phase::Before;
    case Stage::Inspect: return Phase::Inspecting;
    case Stage::Harvest: return Phase::Harvesting;
    case Stage::After: return Phase::After;
    case Stage::Survey:
    case Stage::Main:
    case Stage::Daemon:
    case Stage::Probe: break;
  }
  return Phase::Running;
}

Orders Lifecycle::exited(Stage stage, const Result<ExitStatus>& exit, Duration now) {
  // A launcher's exit says nothing if we ended it because a rank had failed.
  if (stage == Stage::Main && exit && (is_running() || !rank_failed_)) report_.exit = *exit;
  // A failure to start counts even on a worker whose head has ended meanwhile.
  if (stage == Stage::Main && !exit) report_.fault = exit.error().message;
  if (stage == Stage::Main && exit && is_ready_ && phase_ == Phase::Clearing &&
      stop_ == StopKind::PeerEnded)
    judge_stopped_server(*exit, now);
  if (phase_ != phase_of(stage)) return {};
  switch (stage) {
    case Stage::Before:
      if (succeeded(exit)) {
        phase_ = Phase::Ready;
        return announce(Alarm::Kind::Ready, now);
      }
      report_.fault = "`before` " + describe(exit);
      break;
    case Stage::Survey:
      // If the survey failed, the test itself will show why.
      return {RunStage{Stage::Main}};
    case Stage::Main:
      test_ended_itself_ = exit.has_value();
      if (is_server_ && exit) report_.fault = exit->describe();
      break;
    case Stage::Probe: return probed(exit, now);
    case Stage::Daemon:
      if (succeeded(exit)) return {};
      report_.late_fault = "the launcher's daemon " + describe(exit);
      break;
    case Stage::Inspect: return inspected(now);
    case Stage::Harvest:
      if (!exit)
        report_.warnings.push_back("the tool that reads its coverage counters " + describe(exit));
      break;
    case Stage::After:
      if (!succeeded(exit)) report_.late_fault = "`after` " + describe(exit);
      break;
  }
  return clear(now);
}

Orders Lifecycle::starved(Stage stage, const std::string& shortage, Duration now) {
  if (phase_ != phase_of(stage)) return {};
  if (stage == Stage::Inspect) return inspected(now);
  const bool ran_nothing = nodes_ == 1 && launcher_ == Launcher::None &&
                           (stage == Stage::Before || (!has_before_ && stage <= Stage::Main));
  if (ran_nothing) {
    report_.ending = Ending::Refused;
    has_harvest_ = has_after_ = false;
  } else if (report_.ending == Ending::Finished) {
    report_.ending = Ending::Lost;
    report_.fault = shortage;
  }
  return clear(now);
}

Orders Lifecycle::rank_ended(bool failed, Duration now) {
  if (!is_running()) return {};
  Orders orders;
  const auto say = [&](Alarm::Kind kind) {
    for (Order& order : announce(kind, now)) orders.push_back(std::move(order));
  };
  const bool is_last = --ranks_left_ == 0;
  if (is_last && launcher_ != Launcher::Mpi) test_ended_itself_ = true;
  if (failed && !rank_failed_) say(Alarm::Kind::RankFailed);
  if (ends_with_head_ && is_head_) say(Alarm::Kind::HeadEnded);
  if (is_last) say(Alarm::Kind::RanksEnded);
  return orders;
}

Orders Lifecycle::announce(Alarm::Kind kind, Duration now) {
  Orders orders = hear(kind, now);
  if (nodes_ > 1) orders.insert(orders.begin(), Alarm{attempt_, kind, report_.case_timed_out});
  return orders;
}

bool Lifecycle::all_said(Alarm::Kind kind) const {
  return said_.contains(kind) && said_.at(kind) >= nodes_;
}

Orders Lifecycle::cases_overran(Strings ids, Duration now) {
  if (!is_running() || in_grace_ || ids.empty()) return {};
  report_.case_timed_out = true;
  report_.overdue_cases = std::move(ids);
  return announce(Alarm::Kind::Hung, now);
}

Orders Lifecycle::hear(Alarm::Kind kind, Duration now, bool is_for_case) {
  if (phase_ < Phase::Before || phase_ == Phase::Done) return {};
  ++said_[kind];
  switch (kind) {
    case Alarm::Kind::Ready:
      return phase_ == Phase::Ready && all_said(kind) ? run_test(now) : Orders{};
    case Alarm::Kind::Hung:
      // A node that is past its test holds nobody up.
      if (phase_ >= Phase::Clearing && said_[kind] == 1)
        return announce(Alarm::Kind::Inspected, now);
      if (phase_ > Phase::Running) return {};
      report_.ending = Ending::TimedOut;
      report_.case_timed_out |= is_for_case;
      if (phase_ == Phase::Before) report_.fault = "in `before`";
      if (last_probe_) report_.fault = "while `ready` last " + last_probe_->describe();
      return inspect(now);
    case Alarm::Kind::Inspected:
      return phase_ == Phase::Inspected && all_said(kind) ? clear(now) : Orders{};
    case Alarm::Kind::RankFailed: rank_failed_ = true; break;
    case Alarm::Kind::HeadEnded:
    case Alarm::Kind::RanksEnded: break;
  }
  return follow_ranks(now);
}

Orders Lifecycle::follow_ranks(Duration now) {
  if (!is_running()) return {};
  const bool head_ended = said_.contains(Alarm::Kind::HeadEnded);
  // Unless a rank has failed, mpirun ends by itself, and its exit code is one more witness.
  const bool all_ended =
      all_said(Alarm::Kind::RanksEnded) && (launcher_ != Launcher::Mpi || rank_failed_);
  if (all_ended || (head_ended && has_workers_)) return clear(now);
  if (rank_failed_ || head_ended) shorten_to_grace(now);
  return {};
}

void Lifecycle::shorten_to_grace(Duration now) {
  if (std::exchange(in_grace_, true)) return;
  deadline_ = now + kRankGrace;
  idle_timeout_.reset();
}

Orders Lifecycle::inspect(Duration now) {
  phase_ = Phase::Inspecting;
  deadline_ = now + kInspectionLimit;
  return {RunStage{Stage::Inspect}};
}

// To end a rank here would wake those that wait for it elsewhere, before their stacks are taken.
Orders Lifecycle::inspected(Duration now) {
  if (after_began_ || stop_) return clear(now);
  phase_ = Phase::Inspected;
  deadline_ = deadline_.value_or(now) + kRelayWait;
  return announce(Alarm::Kind::Inspected, now);
}

Orders Lifecycle::clear(Duration now) {
  phase_ = Phase::Clearing;
  Duration grace = kGrace;
  if (stop_ == StopKind::Hurried) grace = test_is_gone_ ? kHurriedLastGrace : kCancelGrace;
  deadline_ = now + grace + kKillWait;
  return {ClearTree{grace}};
}

Orders Lifecycle::cleared(Strings leftovers, Duration now) {
  if (phase_ != Phase::Clearing) return {};
  if (!std::exchange(test_is_gone_, true) && test_ended_itself_)
    report_.leftovers = std::move(leftovers);
  const bool is_hurried = stop_ == StopKind::Hurried;
  if (std::exchange(has_harvest_, false) && test_began_ && !is_hurried &&
      report_.ending != Ending::Lost) {
    phase_ = Phase::Harvesting;
    deadline_ = now + std::max(timeout_, kShortestHarvest);
    return {RunStage{Stage::Harvest}};
  }
  if (!std::exchange(has_after_, false)) return collect();
  phase_ = Phase::After;
  after_began_ = true;
  deadline_ = now + (is_hurried ? kHurriedAfter : timeout_);
  return {RunStage{Stage::After}};
}

Orders Lifecycle::keeper_gone(bool lapsed, Duration now) {
  if (phase_ < Phase::Before || phase_ == Phase::Done) return {};
  if (lapsed) report_.ending = Ending::Lost;
  report_.fault = lapsed ? "its node lost touch with the coordinator"
                         : "the process that watched over it was killed";
  phase_ = Phase::Clearing;
  return cleared({}, now);
}

Orders Lifecycle::container_gone(const std::string& reason) {
  if (phase_ == Phase::Done) return {};
  report_.ending = Ending::Lost;
  report_.fault = reason;
  return collect();
}

Orders Lifecycle::service_gone(const NodeReport& end, Duration now) {
  if (phase_ < Phase::Before || phase_ > Phase::Running) return {};
  report_.ending = end.ending;
  report_.fault = end.fault;
  report_.blames_node = end.blames_node;
  report_.lost_service = true;
  return clear(now);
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
    case Phase::Ready:
    case Phase::Running:
      if (kind != StopKind::PeerEnded) report_.ending = Ending::Cancelled;
      return clear(now);
    case Phase::Inspecting: return kind == StopKind::PeerEnded ? Orders{} : clear(now);
    case Phase::Inspected: return clear(now);
    case Phase::Clearing:
    case Phase::Harvesting: return kind == StopKind::Hurried ? clear(now) : Orders{};
    case Phase::After:
      if (kind == StopKind::Hurried)
        deadline_ = std::min(deadline_.value_or(now), now + kHurriedAfter);
      break;
    case Phase::Done: break;
  }
  return {};
}

std::optional<Duration> Lifecycle::deadline() const {
  if (probe_at_ && is_running()) return std::min(probe_at_, deadline_);
  if (!deadline_ || !idle_timeout_ || phase_ > Phase::Running) return deadline_;
  return std::min(*deadline_, heard_ + *idle_timeout_);
}

Orders Lifecycle::tick(Duration now) {
  if (const auto due = deadline(); !due || now < *due) return {};
  if (is_running() && std::exchange(probe_at_, std::nullopt) && now < deadline_)
    return {RunStage{Stage::Probe}};
  if (phase_ == Phase::Clearing) {
    report_.late_fault = fmt::format("some of its processes were still alive {} after SIGKILL",
                                     format_duration(kKillWait));
    Orders orders = cleared({}, now);
    orders.insert(orders.begin(), DropKeeper{});
    return orders;
  }
  if (phase_ <= Phase::Running && !in_grace_) {
    report_.fell_silent = now < deadline_;
    return announce(Alarm::Kind::Hung, now);
  }
  if (phase_ == Phase::Inspecting) return inspected(now);
  if (phase_ == Phase::Harvesting)
    report_.warnings.emplace_back("the tool that reads its coverage counters timed out");
  if (phase_ != Phase::After) return clear(now);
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
