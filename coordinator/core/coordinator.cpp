// The life of a shard, from its arrival to its verdict.
#include "coordinator/core/coordinator.h"

#include <algorithm>

#include "common/base/check.h"

#include "coordinator/metrics/measures.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {

Coordinator::Coordinator(RunStarted run) { record(std::move(run)); }

void Coordinator::record(Event event) {
  nodes_changed_ |=
      std::holds_alternative<NodeJoined>(event) || std::holds_alternative<NodeLost>(event) ||
      std::holds_alternative<NodeChanged>(event) || std::holds_alternative<Quarantined>(event) ||
      std::holds_alternative<Drained>(event);
  const Result<> applied = apply(state_, step_.entries.emplace_back(Entry{now_, std::move(event)}));
  COORD_CHECK(applied.has_value(), applied.error().message.c_str());
}

// What did run before --max-failures struck still gets its coverage report.
bool Coordinator::is_stopped(const ShardSpec& spec) const {
  return state_.stopping &&
         (spec.role != Role::Analysis || state_.stopping->cause != StopCause::MaxFailures);
}

void Coordinator::add(Batch batch, const Relief& relief) {
  constexpr std::size_t kEntriesInOneGo = 200;
  for (Problem& problem : batch.problems) add_problem(std::move(problem));
  for (ShardSpec& spec : batch.shards) {
    if (!earlier_ids_.empty() && earlier_ids_.contains({spec.role, spec.id})) continue;
    const auto shard = static_cast<ShardIndex>(state_.shards.size());
    open_[shard] = {};
    record(ShardAdded{std::move(spec)});
    dependencies_.add(state_, shard);
    estimates_.add(state_.shards[shard].spec);
    to_admit_.push_back(shard);
    if (relief && step_.entries.size() >= kEntriesInOneGo) relief(std::exchange(step_.entries, {}));
  }
}

void Coordinator::expanded(ShardIndex task, Batch batch, const Relief& relief) {
  add(std::move(batch), relief);
  auto expanding = expanding_.extract(task);
  COORD_CHECK(!expanding.empty(), "nobody asked for this expansion");
  end_shard(task, std::move(expanding.mapped()));
}

void Coordinator::add_problem(Problem problem) {
  const auto is_same = [&](const Problem& one) {
    return one.fields() == std::as_const(problem).fields();
  };
  if (!earlier_ids_.empty() && std::any_of(state_.problems.begin(), state_.problems.end(), is_same))
    return;
  record(ProblemFound{std::move(problem), concluding_});
}

NodeIndex Coordinator::node_joined(NodeInfo node, bool has_copy, int local_pid) {
  const bool is_back = state_.node_names.contains(node.name);
  record(NodeJoined{std::move(node), has_copy, local_pid});
  if (is_back) {
    suspicion_.follow_nodes(state_);
    for (auto& [control, trial] : trials_)
      trial.suspect.node = state_.latest_of(trial.suspect.node);
  }
  return static_cast<NodeIndex>(state_.nodes.size() - 1);
}

void Coordinator::admit(ShardIndex shard) {
  const ShardSpec& spec = state_.shards[shard].spec;
  if (!spec.skip.empty()) return end_shard(shard, {Outcome::Skipped, spec.skip});
  if (state_.stopping && is_stopped(spec)) return end_unrun(shard, state_.stopping->reason);
  const Dependencies::Status status = dependencies_.check(state_, shard);
  if (std::holds_alternative<Dependencies::Held>(status)) return;
  if (const auto* barred = std::get_if<Dependencies::Barred>(&status)) {
    return end_unrun(shard, barred->reason);
  }
  if (spec.role == Role::Expansion && !spec.awaits_nodes)
    return expand(shard, {}, {Outcome::Passed});
  if (may_split(state_.shards[shard])) return to_split_.push_back({shard, std::nullopt});
  queue_parts(shard);
}

void Coordinator::queue_parts(ShardIndex index) {
  const Shard& shard = state_.shards[index];
  if (state_.stopping && is_stopped(shard.spec)) return end_unrun(index, state_.stopping->reason);
  std::vector<WorkItem> turns = work_left(shard, index, parts_of(state_, shard));
  open_.at(index).parts_left = static_cast<int>(turns.size());
  if (turns.empty()) return conclude_shard(index);
  for (WorkItem& turn : turns)
    enqueue(std::move(turn), shard.has_unheard_attempt() ? resumed_hold_ : Duration{});
}

void Coordinator::enqueue(WorkItem turn, Duration not_before) {
  const Standing standing = estimates_.standing_of(state_, turn);
  Demand demand = demand_of(state_.shards[turn.shard].spec, turn);
  queue_.push(std::move(demand), std::move(turn), standing, not_before);
}

// It may have failed already, before a `resume`.
void Coordinator::end_unrun(ShardIndex index, const std::string& reason) {
  const Shard& shard = state_.shards[index];
  const Judgement verdict = verdict_of(shard, parts_of(state_, shard), reason);
  end_shard(index, is_failure(verdict.outcome) ? verdict : Judgement{Outcome::NotRun, reason});
}

void Coordinator::drop_part(ShardIndex shard, const std::string& reason) {
  open_.at(shard).unfinished = reason;
  finish_part(shard);
}

void Coordinator::finish_part(ShardIndex shard) {
  if (--open_.at(shard).parts_left == 0) conclude_shard(shard);
}

// None of its parts is queued or running.
void Coordinator::conclude_shard(ShardIndex index) {
  Open& open = open_.at(index);
  const Shard& shard = state_.shards[index];
  if (state_.stopping && open.unfinished.empty()) open.unfinished = state_.stopping->reason;
  const std::vector<WorkItem> owed =
      open.unfinished.empty() ? owed_work(shard) : std::vector<WorkItem>{};
  if (!owed.empty()) {
    in_doubt_.erase(index);
    failures_.erase(index);
    open.parts_left = static_cast<int>(owed.size());
    for (const WorkItem& turn : owed) enqueue(turn);
    return;
  }
  Judgement verdict =
      weigh_measures(state_, shard, verdict_of(shard, parts_of(state_, shard), open.unfinished));
  // A discount could only turn flaky into passed, and others need not wait for that.
  if (suspicion_.doubts(index) &&
      !(is_green(verdict.outcome) && dependencies_.is_awaited(state_, index))) {
    if (is_failure(verdict.outcome) && !shard.spec.soft_fail) failures_.insert(index);
    if (in_doubt_.insert(index).second) record(VerdictPending{index, std::move(verdict)});
  } else if (shard.spec.role != Role::Discovery || verdict.outcome == Outcome::NotRun) {
    end_shard(index, std::move(verdict));
  } else {
    // Even a discovery that failed may have found files, and those still run.
    if (!is_green(verdict.outcome)) verdict.reason = "finding its tests failed: " + verdict.reason;
    expand(index, shard.attempts.back().reports.front().findings, std::move(verdict));
  }
}

Findings Coordinator::with_nodes(const ShardSpec& task, Findings findings,
                                 std::size_t joined) const {
  // A node that joined again stands in the list twice.
  std::map<std::string_view, const NodeInfo*> nodes;
  for (std::size_t i = 0; task.awaits_nodes && i < joined; ++i)
    nodes[state_.nodes[i].info.name] = &state_.nodes[i].info;
  for (const auto& [name, node] : nodes) findings.nodes.push_back(*node);
  return findings;
}

void Coordinator::expand(ShardIndex task, Findings findings, Judgement verdict) {
  step_.expansions.push_back(
      {task, with_nodes(state_.shards[task].spec, std::move(findings), state_.nodes.size()),
       is_green(verdict.outcome)});
  expanding_[task] = std::move(verdict);
}

void Coordinator::end_shard(ShardIndex shard, Judgement verdict) {
  record(ShardEnded{shard, std::move(verdict)});
  open_.erase(shard);
  in_doubt_.erase(shard);
  failures_.erase(shard);
  if (fails_run(state_.shards[shard])) failures_.insert(shard);
  for (const ShardIndex released : dependencies_.ended(state_, shard))
    to_admit_.push_back(released);
  if (trials_.contains(shard)) ended_trials_.push_back(shard);
  if (const auto counted = censuses_.extract(shard))
    to_split_.emplace_back(counted.mapped(), shard);
}

void Coordinator::stop(StopCause cause, const std::string& reason) {
  if (state_.stopping && state_.stopping->cause >= cause) return;
  record(RunStopping{cause, reason});
  const auto stopped = [&](const WorkItem& turn) {
    return is_stopped(state_.shards[turn.shard].spec);
  };
  for (const WorkItem& turn : queue_.remove_if(stopped)) drop_part(turn.shard, reason);
  for (const ShardIndex shard : dependencies_.release_all()) to_admit_.push_back(shard);
  for (const auto& [attempt, shard] : std::map(state_.running)) {
    if (!is_stopped(state_.shards[shard].spec)) continue;
    stop_attempt(attempt, cause == StopCause::Signal ? StopKind::Hurried : StopKind::Cancelled);
  }
}

void Coordinator::hurry() {
  for (const auto& [attempt, shard] : std::map(state_.running))
    stop_attempt(attempt, StopKind::Hurried);
}

// Nothing runs and nothing will, until pending verdicts are given or a circle is broken.
void Coordinator::settle_standstill() {
  if (!to_admit_.empty() || !queue_.empty() || !state_.running.empty() || !expanding_.empty() ||
      !ended_trials_.empty() || !to_split_.empty())
    return;
  if (node_awaited_for_control() != nullptr) return;
  if (!in_doubt_.empty()) {
    suspicion_.close_all();
    return weigh_evidence();
  }
  for (const ShardIndex shard : dependencies_.release_all()) {
    end_unrun(shard, "it waits for tests that wait for each other");
  }
}

Step Coordinator::step() {
  const RunOptions& options = state_.run.options;
  if (options.deadline && now_ >= state_.resumed_at + *options.deadline && !settled()) {
    stop(StopCause::Deadline,
         fmt::format("the --deadline of {} passed", format_duration(*options.deadline)));
  }
  std::size_t recorded = 0;
  do {
    recorded = step_.entries.size();
    weigh_evidence();
    // The failures that a control may yet undo don't stop the run while it is on its way.
    if (options.max_failures > 0 && static_cast<int>(failures_.size()) >= options.max_failures &&
        trials_.empty() && open_.size() > in_doubt_.size()) {
      stop(StopCause::MaxFailures,
           fmt::format("--max-failures {} was reached", options.max_failures));
    }
    for (; !to_admit_.empty(); to_admit_.pop_front()) admit(to_admit_.front());
    schedule();
    settle_standstill();
  } while (step_.entries.size() > recorded);
  return std::exchange(step_, {});
}

std::optional<Duration> Coordinator::next_timer() const {
  const std::optional<Duration> due = queue_.next_due();
  if (!state_.run.options.deadline) return due;
  const Duration deadline = state_.resumed_at + *state_.run.options.deadline;
  return deadline <= now_ ? due : std::min(deadline, due.value_or(deadline));
}

void Coordinator::check_suites(const std::map<std::string, SuiteRules>& suites) {
  for (const auto& [name, rules] : suites) {
    if (auto problem = check_suite(state_, name, rules, dependencies_.shards_of(name))) {
      add_problem(std::move(*problem));
    }
  }
  for (Problem& problem : check_measures(state_)) add_problem(std::move(problem));
}

void Coordinator::end_run(std::optional<CoverageSummary> coverage) {
  quarantine_short_nodes();
  record(RunEnded{run_outcome(state_), coverage});
}

}  // namespace coord
