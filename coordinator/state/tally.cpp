#include "coordinator/state/tally.h"

#include <algorithm>

#include "coordinator/state/verdict.h"

namespace coord {
namespace {

RunOutcome weight_of(Problem::Kind kind) {
  switch (kind) {
    case Problem::Kind::Warning: return RunOutcome::Passed;
    case Problem::Kind::Empty: return RunOutcome::Empty;
    case Problem::Kind::Incomplete: return RunOutcome::Incomplete;
    case Problem::Kind::Failed:
    case Problem::Kind::Invalid: break;
  }
  return RunOutcome::Failed;
}

bool was_left_out(const Shard& shard) { return shard.attempts.empty() && !shard.spec.skips_itself; }

bool only_the_manifest_is_wrong(const State& state) {
  return std::any_of(state.problems.begin(), state.problems.end(),
                     [](const Problem& one) { return one.kind == Problem::Kind::Invalid; }) &&
         std::none_of(state.shards.begin(), state.shards.end(), [](const Shard& shard) {
           return shard.spec.role == Role::Test && !shard.attempts.empty();
         });
}

// A choice of cases may leave a suite empty, but not all of the suites that it narrows.
std::optional<Problem> check_narrowed_suites(const State& state,
                                             const std::map<std::string, SuiteRules>& suites) {
  bool any_taken = false;
  for (const Shard& shard : state.shards) {
    const auto rules = suites.find(shard.spec.suite);
    if (rules == suites.end() || !rules->second.is_narrowed || !is_reported(shard)) continue;
    if (outcome_of(shard) != Outcome::Skipped) return std::nullopt;
    any_taken |= !was_left_out(shard);
  }
  if (!any_taken) return std::nullopt;
  const Request& asked = state.run.request;
  return Problem{
      Problem::Kind::Empty, "",
      "no case ran with " + (asked.args.empty() ? "--case " + quote(join(asked.cases, " "))
                                                : "the arguments " + quote(join(asked.args, " ")))};
}

}  // namespace

bool finds_shards(const ShardSpec& spec) {
  return spec.role == Role::Discovery || spec.role == Role::Expansion;
}

bool is_reported(const Shard& shard) {
  return shard.spec.role == Role::Test ||
         (finds_shards(shard.spec) && !is_green(outcome_of(shard)));
}

Outcome outcome_of(const Shard& shard) {
  return shard.verdict ? shard.verdict->outcome : Outcome::NotRun;
}

bool fails_run(const Shard& shard) {
  return is_reported(shard) && is_failure(outcome_of(shard)) && !shard.is_soft();
}

std::optional<Label> label_of(const Shard& shard) {
  if (shard.attributions.empty()) return std::nullopt;
  const std::vector<Case> cases = final_cases(shard);
  std::set<std::string_view> excused;
  for (const Case& one : cases) {
    if (one.flaky || !one.known.empty()) excused.insert(one.id);
  }
  std::optional<Label> label;
  for (const auto& [id, one] : shard.attributions) {
    if (!excused.contains(id)) label = std::min(one.label, label.value_or(one.label));
  }
  return label;
}

void CaseCounts::add(const std::vector<Case>& cases) {
  for (const Case& one : cases) ++counts_.at(static_cast<std::size_t>(one.outcome));
}

std::size_t CaseCounts::add(const Shard& shard) {
  const auto count = [this](const std::vector<Case>& cases) {
    add(cases);
    return cases.size();
  };
  const std::vector<Case>* plain = cases_of_plain_pass(shard);
  return plain != nullptr ? count(*plain) : count(final_cases(shard));
}

std::optional<Problem> check_suite(const State& state, const std::string& name, SuiteRules rules,
                                   const std::vector<ShardIndex>& shards) {
  for (const Problem& problem : state.problems) {
    if (problem.suite != name || problem.kind == Problem::Kind::Warning) continue;
    if (problem.kind != Problem::Kind::Empty) return std::nullopt;
    // The suite has been reported as empty already. But `min_passed` still counts, since an empty
    // run may exit with 0.
    rules.allow_empty = true;
  }
  CaseCounts counts;
  bool any_left_out = false;
  bool any_taken = false;
  bool all_soft = true;
  std::map<std::string_view, std::size_t> cases_by_entry;  // Of the matrix.
  for (const ShardIndex index : shards) {
    const Shard& shard = state.shards[index];
    if (!is_reported(shard)) continue;
    const bool is_soft = shard.is_soft() && is_failure(outcome_of(shard));
    if (!is_green(outcome_of(shard)) && !is_soft) return std::nullopt;
    all_soft &= shard.spec.soft_fail;
    if (!shard.skipped_parts.empty()) rules.min_passed = 0;
    if (was_left_out(shard)) {
      any_left_out = true;
      // What --allow-unfit leaves out can't be held against the count.
      if (shard.spec.skip.empty()) rules.min_passed = 0;
    } else {
      any_taken = true;
      cases_by_entry[entry_of(shard.spec)] += counts.add(shard);
    }
  }
  if (any_left_out && !any_taken) return std::nullopt;
  const std::size_t passed = counts[CaseOutcome::Passed];
  const std::size_t skipped = counts[CaseOutcome::Skipped];
  if (passed < static_cast<std::size_t>(rules.min_passed)) {
    return Problem{all_soft && any_taken ? Problem::Kind::Warning : Problem::Kind::Failed, name,
                   fmt::format("suite {} passed {}, but its `min_passed` is {}", quote(name),
                               count_of(passed, "case"), rules.min_passed)};
  }
  const auto bare = std::find_if(cases_by_entry.begin(), cases_by_entry.end(),
                                 [](const auto& entry) { return entry.second == 0; });
  const bool tested = passed + counts[CaseOutcome::Failed] > 0;
  if (rules.allow_empty || (tested && bare == cases_by_entry.end())) return std::nullopt;
  if (rules.is_narrowed && (tested || skipped == 0)) return std::nullopt;
  const std::string what =
      tested         ? "found no cases in " + quote(bare->first)
      : skipped == 0 ? "found no cases"
                     : fmt::format("tested nothing: every case skipped itself ({})", skipped);
  return Problem{Problem::Kind::Empty, name,
                 fmt::format("suite {} {}\n  hint: if that is right, give it "
                             "`expect: {{allow_empty: true}}`",
                             quote(name), what)};
}

std::vector<Problem> check_suites(const State& state,
                                  const std::map<std::string, SuiteRules>& suites) {
  std::map<std::string_view, std::vector<ShardIndex>> shards;
  for (ShardIndex index = 0; index < state.shards.size(); ++index)
    shards[state.shards[index].spec.suite].push_back(index);
  std::vector<Problem> problems;
  for (const auto& [name, rules] : suites) {
    if (auto problem = check_suite(state, name, rules, shards[name]))
      problems.push_back(std::move(*problem));
  }
  if (auto problem = check_narrowed_suites(state, suites)) problems.push_back(std::move(*problem));
  return problems;
}

bool was_cut_short(const State& state) {
  return state.stopping && std::any_of(state.shards.begin(), state.shards.end(), [](auto& shard) {
           return is_reported(shard) && outcome_of(shard) == Outcome::NotRun;
         });
}

RunOutcome run_outcome(const State& state) {
  if (state.stopping && state.stopping->cause == StopCause::Signal) return RunOutcome::Cancelled;
  RunOutcome outcome = RunOutcome::Passed;
  for (const Problem& problem : state.problems)
    outcome = std::max(outcome, weight_of(problem.kind));
  for (const Shard& shard : state.shards) {
    if (fails_run(shard)) return RunOutcome::Failed;
    if (is_reported(shard) && outcome_of(shard) == Outcome::NotRun) {
      outcome = std::max(outcome, RunOutcome::Incomplete);
    }
  }
  return outcome;
}

int exit_code(const State& state, RunOutcome outcome, int signal) {
  const ExitCodes& codes = state.run.rules.exit_codes;
  switch (outcome) {
    case RunOutcome::Passed: return 0;
    case RunOutcome::Empty: return codes.empty;
    case RunOutcome::Incomplete: return codes.incomplete;
    case RunOutcome::Failed:
      return only_the_manifest_is_wrong(state) ? kUsageExitCode : codes.failed;
    case RunOutcome::Cancelled: break;
  }
  return 128 + signal;
}

}  // namespace coord
