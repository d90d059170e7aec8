// How the run loop ends: the last checks, the result files and the agents' farewell.
#include <algorithm>
#include <csignal>
#include <future>

#include "common/os/interruption.h"
#include "coordinator/report/result_files.h"
#include "coordinator/run/run_loop.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

using namespace std::chrono_literals;

// In a hurry: until the agents' reports are given up, and until coord must be gone.
constexpr Duration kReportsDue = 3800ms;
constexpr Duration kExitDue = 4600ms;

}  // namespace

void RunLoop::hurry_if_due() {
  if (signal_ == 0 && (signal_ = interruption::signal()) != 0 && !state().ended) {
    core_.stop(StopCause::Signal,
               signal_ == SIGINT ? "interrupted (SIGINT)" : "terminated by a signal");
  }
  const std::optional<Duration> deadline = state().run.options.deadline;
  const bool is_overdue = deadline && now_ >= state().resumed_at + *deadline + kGrace;
  if (hurried_ || (signal_ == 0 && !is_overdue)) return;
  hurried_ = now_;
  if (signal_ == 0) core_.hurry();
}

bool RunLoop::reports_are_overdue() const { return hurried_ && now_ > *hurried_ + kReportsDue; }

bool RunLoop::is_over() {
  if (reports_are_overdue()) {
    router_.give_up_teardown("had not ended when the run's time was up");
    return true;
  }
  if (!core_.settled() || !reader_.idle() || (!analysing_ && writer_.is_writing())) return false;
  if (!std::exchange(analysing_, true)) {
    core_.add({.shards = coverage_.analysis_tasks(state())});
    advance();
    if (!core_.settled()) {
      start_agents();
      return false;
    }
  }
  return router_.tear_down(now_, settings_.wait) && !writer_.is_writing();
}

// A run whose end the journal doesn't have is not green.
void RunLoop::record_end(const std::optional<CoverageSummary>& coverage) {
  constexpr Duration kHurriedSync = 300ms;
  read_clock();
  core_.end_run(coverage);
  advance();
  writer_.finish(hurried_ ? kHurriedSync : kLongestDuration);
  take_news_of_disk();
  if (run_outcome(state()) != state().ended->outcome) core_.end_run(coverage);
  advance();
}

int RunLoop::conclude() {
  core_.begin_conclusion();
  std::optional<CoverageSummary> coverage;
  const auto add_problems = [this](std::vector<Problem> problems) {
    for (Problem& problem : problems) {
      secrets().hide_in(problem);
      core_.add_problem(std::move(problem));
    }
  };
  if (reader_.idle()) {
    // A stop may have come when every test had run, and must not spare the run these checks.
    const auto is_unfinished = [](const Shard& shard) {
      return is_reported(shard) && outcome_of(shard) == Outcome::NotRun;
    };
    if (!state().stopping ||
        std::none_of(state().shards.begin(), state().shards.end(), is_unfinished)) {
      add_problems(planner_->finish());
      beat();
      if (purpose_ == Purpose::Run) core_.check_suites(planner_->rules().suites);
    }
    RunCoverage::Conclusion conclusion = coverage_.conclude(state());
    add_problems(std::move(conclusion.problems));
    coverage = conclusion.summary;
  }
  record_end(coverage);
  router_.hub().say_farewell();
  wait({});

  RunOutcome outcome = run_outcome(state());
  if (purpose_ == Purpose::Run) {
    // After a signal there is no time to wait for another run's lock.
    std::future<Result<>> recorded =
        std::async([this] { return signal_ != 0 ? Result<>() : history_->record(state()); });
    for (const Error& error : write_result_files(state(), writer_.path())) {
      console_.say(fmt::format("error: {}\n", error.message));
      outcome = std::max(outcome, RunOutcome::Incomplete);
    }
    if (const Result<> kept = recorded.get(); !kept)
      console_.say(fmt::format("warning: the history was not updated: {}\n",
                               one_line(kept.error().message)));
    console_.summarise(state(), outcome);
  }

  read_clock();
  hurry_if_due();
  for (const Duration limit = now_ + patience(2s); !router_.hub().all_received() && now_ < limit;) {
    wait(10ms);
    read_clock();
    hurry_if_due();
    writer_.deliver();
    router_.receive(now_);
  }
  nodes_->shut_down(patience(kGrace));
  console_.flush();
  // A slow reader gets all of the output, unless the run is in a hurry.
  while (!console_.worker().drain(100ms) && patience(1s) > Duration{}) {
    read_clock();
    hurry_if_due();
  }
  const int code = exit_code(state(), outcome, signal_);
  // The process is about to end, and to free a million cases one by one would take a second.
  if (purpose_ == Purpose::Run) {
    [[maybe_unused]] static const auto* const kept = new Coordinator(std::move(core_));
  }
  return code;
}

Duration RunLoop::patience(Duration usual) const {
  return hurried_ ? std::min(usual, *hurried_ + kExitDue - (monotonic_now() - began_)) : usual;
}

}  // namespace coord
