// The life of a shard, from its arrival to its verdict.
#include "coordinator/core/coordinator.h"

#include "common/base/check.h"
#include "coordinator/core/placement.h"
#include "coordinator/core/tally.h"
#include "coordinator/core/verdict.h"

namespace coord {

Coordinator::Coordinator(RunStarted run) { record(std::move(run)); }

void Coordinator::record(Event event) {
  const Result<> applied = apply(state_, step_.entries.emplace_back(Entry{now_, std::move(event)}));
  COORD_CHECK(applied.has_value(), applied.error().message.c_str());
}

// What did run before --max-failures struck still gets its coverage report.
bool Coordinator::is_stopped(const ShardSpec& spec) const {
  return state_.stopping &&
         (spec.role != Role::Analysis || state_.stopping->cause != StopCause::MaxFailures);
}

int Coordinator::parts_of(const ShardSpec& spec) const {
  return spec.role == Role::Test ? state_.run.options.repeat : 1;
}

void Coordinator::add(Batch batch) {
  for (Problem& problem : batch.problems) add_problem(std::move(problem));
  for (ShardSpec& spec : batch.shards) {
    const auto shard = static_cast<ShardIndex>(state_.shards.size());
    open_[shard].parts_left = parts_of(spec);
    record(ShardAdded{std::move(spec)});
    dependencies_.add(state_, shard);
    to_admit_.push_back(shard);
  }
}

void Coordinator::expanded(ShardIndex task, Batch batch) {
  add(std::move(batch));
  auto expanding = expanding_.extract(task);
  COORD_CHECK(!expanding.empty(), "nobody asked for this expansion");
  end_shard(task, std::move(expanding.mapped()));
}

void Coordinator::add_problem(Problem problem) { record(ProblemFound{std::move(problem)}); }

NodeIndex Coordinator::node_joined(NodeInfo node) {
  record(NodeJoined{std::move(node)});
  return static_cast<NodeIndex>(state_.nodes.size() - 1);
}

void Coordinator::admit(ShardIndex shard) {
  const ShardSpec& spec = state_.shards[shard].spec;
  if (!spec.skip.empty()) return end_shard(shard, {Outcome::Skipped, spec.skip});
  if (state_.stopping && is_stopped(spec))
    return end_shard(shard, {Outcome::NotRun, state_.stopping->reason});
  const Dependencies::Status status = dependencies_.check(state_, shard);
  if (std::holds_alternative<Dependencies::Held>(status)) return;
  if (const auto* barred = std::get_if<Dependencies::Barred>(&status)) {
    return end_shard(shard, {Outcome::NotRun, barred->reason});
  }
  if (spec.role == Role::Expansion) {
    expanding_[shard] = {Outcome::Passed};
    step_.expansions.push_back({.task = shard, .complete = true});
    return;
  }
  for (int part = 0; part < parts_of(spec); ++part) queue_.push(spec, {shard, part});
}

void Coordinator::drop_part(ShardIndex shard, const std::string& reason) {
  open_.at(shard).unfinished = reason;
  finish_part(shard);
}

void Coordinator::finish_part(ShardIndex index) {
  Open& open = open_.at(index);
  if (--open.parts_left > 0) return;
  const Shard& shard = state_.shards[index];
  Judgement verdict = verdict_of(shard, parts_of(shard.spec), open.unfinished);
  if (shard.spec.role != Role::Discovery || verdict.outcome == Outcome::NotRun) {
    return end_shard(index, std::move(verdict));
  }
  // Even a discovery that failed may have found files, and those still run.
  const bool complete = is_green(verdict.outcome);
  if (!complete) verdict.reason = "finding its tests failed: " + verdict.reason;
  step_.expansions.push_back({index, shard.attempts.back().reports.front().findings, complete});
  expanding_[index] = std::move(verdict);
}

void Coordinator::end_shard(ShardIndex shard, Judgement verdict) {
  record(ShardEnded{shard, std::move(verdict)});
  open_.erase(shard);
  failures_ += fails_run(state_.shards[shard]) ? 1 : 0;
  for (const ShardIndex released : dependencies_.ended(state_, shard))
    to_admit_.push_back(released);
}

void Coordinator::stop(StopCause cause, const std::string& reason) {
  if (state_.stopping && state_.stopping->cause >= cause) return;
  record(RunStopping{cause, reason});
  const auto stopped = [&](const Turn& turn) { return is_stopped(state_.shards[turn.shard].spec); };
  for (const Turn& turn : queue_.remove_if(stopped)) drop_part(turn.shard, reason);
  for (const ShardIndex shard : dependencies_.release_all()) to_admit_.push_back(shard);
  for (const auto& [attempt, shard] : std::map(state_.running)) {
    if (!is_stopped(state_.shards[shard].spec)) continue;
    stop_attempt(attempt, cause == StopCause::Signal ? StopKind::Hurried : StopKind::Cancelled);
  }
}

void Coordinator::schedule() {
  if (roster_ == Roster::Gathering) return;
  queue_.offer(now_, [&](const Turn& turn) {
    const Shard& shard = state_.shards[turn.shard];
    if (auto seats = place(state_, shard.spec.demand); !seats.empty()) {
      start_attempt(turn, std::move(seats));
      return true;
    }
    const auto unfit = roster_ == Roster::Final ? misfit(state_, shard.spec.demand) : std::nullopt;
    if (!unfit) return false;
    const bool excused = state_.run.options.allow_unfit && unfit->cluster_too_small &&
                         shard.attempts.empty() && shard.spec.role == Role::Test;
    if (!excused) {
      drop_part(turn.shard, unfit->reason);
    } else if (--open_.at(turn.shard).parts_left == 0) {
      end_shard(turn.shard, {Outcome::Skipped, unfit->reason});
    }
    return true;
  });
}

Step Coordinator::step() {
  const RunOptions& options = state_.run.options;
  if (options.deadline && now_ >= *options.deadline && !settled()) {
    stop(StopCause::Deadline,
         fmt::format("the --deadline of {} passed", format_duration(*options.deadline)));
  }
  do {
    if (options.max_failures > 0 && failures_ >= options.max_failures && !settled()) {
      stop(StopCause::MaxFailures,
           fmt::format("--max-failures {} was reached", options.max_failures));
    }
    for (; !to_admit_.empty(); to_admit_.pop_front()) admit(to_admit_.front());
    schedule();
    if (to_admit_.empty() && queue_.empty() && state_.running.empty() && expanding_.empty()) {
      for (const ShardIndex shard : dependencies_.release_all()) {
        end_shard(shard, {Outcome::NotRun, "it waits for tests that wait for each other"});
      }
    }
  } while (!to_admit_.empty());
  return std::exchange(step_, {});
}

std::optional<Duration> Coordinator::next_timer() const {
  const std::optional<Duration> due = queue_.next_due();
  const std::optional<Duration>& deadline = state_.run.options.deadline;
  if (!deadline || *deadline <= now_) return due;
  return std::min(*deadline, due.value_or(*deadline));
}

std::optional<std::string> Coordinator::first_misfit() const {
  const Turn* turn = queue_.front();
  if (turn == nullptr) return std::nullopt;
  const ShardSpec& spec = state_.shards[turn->shard].spec;
  const auto unfit = misfit(state_, spec.demand);
  return unfit ? std::optional(spec.id + " " + unfit->reason) : std::nullopt;
}

void Coordinator::check_suites(const std::map<std::string, SuiteRules>& suites) {
  for (const auto& [name, rules] : suites) {
    if (auto problem = check_suite(state_, name, rules, dependencies_.shards_of(name))) {
      add_problem(std::move(*problem));
    }
  }
}

void Coordinator::end_run(std::optional<CoverageSummary> coverage) {
  record(RunEnded{run_outcome(state_), coverage});
}

}  // namespace coord
