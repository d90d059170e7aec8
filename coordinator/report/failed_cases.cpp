#include "coordinator/report/failed_cases.h"

#include <algorithm>
#include <unordered_map>

#include "coordinator/state/rounds.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"

namespace coord {
namespace {

// The attempt's reason counts its failed cases, which says nothing if those are known.
std::string reason_beyond_cases(const ShardSpec& spec, const Attempt& attempt) {
  const Judgement judgement = attempt.judgement.value_or(Judgement{});
  if (judgement.outcome != Outcome::Failed ||
      count_cases(cases_of(attempt.reports), CaseOutcome::Failed) == 0)
    return judgement.reason;
  std::vector<NodeReport> reports = attempt.reports;
  for (NodeReport& node : reports) {
    for (RankReport& rank : node.ranks) {
      if (rank.exit && rank.exit->signal != 0) return "the process " + rank.exit->describe();
      if (rank.account.blames_cases) rank.account.outcome = Outcome::Passed;
    }
    if (spec.launcher != Launcher::None) node.exit.reset();
  }
  const Judgement rest = judge(spec, reports);
  return is_failure(rest.outcome) ? rest.reason : judgement.reason;
}

FailedCase whole_failure(const Shard& shard, const Attempt* attempt) {
  return {{.id = own_case_id(shard.spec),
           .outcome = CaseOutcome::Failed,
           .message = attempt != nullptr
                          ? reason_beyond_cases(shard.spec_of(attempt->turn.part), *attempt)
                          : shard.verdict.value_or(Judgement{}).reason},
          attempt,
          true};
}

// Such as a hang at the exit, which is a failure beside those of the cases.
bool died_outside_cases(const Shard& shard, const Attempt& attempt) {
  const Outcome outcome = attempt.judgement.value_or(Judgement{}).outcome;
  return (outcome == Outcome::Crashed || outcome == Outcome::TimedOut) &&
         !is_one_case(shard.spec) &&
         std::ranges::none_of(cases_of(attempt.reports), &Case::ended_process);
}

// The last failed attempt. It prefers one whose part never passed, and then one with a failure
// that `known_failures` doesn't excuse.
const Attempt* last_to_fail(const Shard& shard) {
  const Attempt* best = nullptr;
  int best_weight = 0;
  std::map<int, bool> parts_failed;
  for (const Attempt& attempt : shard.attempts) {
    if (!has_failed(attempt)) continue;
    const auto [part, is_new] = parts_failed.try_emplace(attempt.turn.part);
    if (is_new) part->second = is_failure(result_of(shard, part->first).judgement.outcome);
    const int weight = (part->second ? 4 : 0) + (failed_only_as_known(shard, attempt) ? 0 : 2) +
                       (attempt.turn.continues_round() ? 0 : 1);
    if (weight < best_weight) continue;
    best = &attempt;
    best_weight = weight;
  }
  return best;
}

}  // namespace

bool has_failed(const Attempt& attempt) {
  if (!attempt.judgement) return false;
  return is_failure(attempt.judgement->outcome) ||
         (attempt.judgement->outcome == Outcome::Cancelled &&
          count_cases(cases_of(attempt.reports), CaseOutcome::Failed) > 0);
}

std::vector<FailedCase> failed_cases_of(const Shard& shard) {
  std::vector<FailedCase> failures;
  std::unordered_map<std::string, std::size_t> places;
  for (Case& one : final_cases(shard)) {
    if (!one.is_unexcused_failure()) continue;
    places.emplace(one.id, failures.size());
    failures.push_back({std::move(one)});
  }
  if (failures.empty()) return failures;
  for (const Attempt& attempt : shard.attempts) {
    if (attempt.discounted || !has_failed(attempt)) continue;
    for (const Case& one : cases_in(shard, attempt)) {
      const auto place = one.is_unexcused_failure() ? places.find(one.id) : places.end();
      if (place != places.end() && failures[place->second].result.message == one.message)
        failures[place->second].attempt = &attempt;
    }
  }
  const Attempt* last = last_to_fail(shard);
  for (FailedCase& failure : failures) {
    if (failure.attempt == nullptr) failure = whole_failure(shard, last);
  }
  if (last != nullptr && last->judgement.value_or(Judgement{}).outcome == outcome_of(shard) &&
      died_outside_cases(shard, *last) && std::ranges::none_of(failures, &FailedCase::is_whole))
    failures.push_back(whole_failure(shard, last));
  return failures;
}

std::vector<FailedCase> failed_cases_in(const Shard& shard, const Attempt& attempt) {
  std::vector<FailedCase> failures;
  if (failed_only_as_known(shard, attempt)) return failures;
  for (Case& one : cases_in(shard, attempt)) {
    if (one.is_unexcused_failure()) failures.push_back({std::move(one), &attempt});
  }
  if (failures.empty() || died_outside_cases(shard, attempt))
    failures.push_back(whole_failure(shard, &attempt));
  return failures;
}

const Attempt* telling_attempt(const Shard& shard) {
  const auto first = std::ranges::find_if(shard.attempts, has_failed);
  if (first == shard.attempts.end()) return nullptr;
  if (std::none_of(std::next(first), shard.attempts.end(), has_failed)) return &*first;
  const Attempt* best = nullptr;
  for (const FailedCase& failure : failed_cases_of(shard)) {
    const Attempt* attempt = failure.attempt;
    if (attempt == nullptr) continue;
    if (attempt->judgement.value_or(Judgement{}).outcome == outcome_of(shard)) return attempt;
    if (best == nullptr) best = attempt;
  }
  return best != nullptr ? best : last_to_fail(shard);
}

const Attempt* attempt_with_case(const Shard& shard, std::string_view id) {
  const Attempt* ran = nullptr;
  const Attempt* failed = nullptr;
  for (const Attempt& attempt : shard.attempts) {
    for (const Case& one : cases_of(attempt.reports)) {
      if (one.id != id || one.outcome == CaseOutcome::NotRun) continue;
      ran = &attempt;
      if (one.outcome == CaseOutcome::Failed && !attempt.discounted) failed = &attempt;
    }
  }
  return failed != nullptr ? failed : ran;
}

bool is_single_case(const ShardSpec& spec, std::string_view id) {
  return !is_one_case(spec) && !id.empty() && id != spec.item && id != own_case_id(spec);
}

std::string case_name(const ShardSpec& spec, std::string_view id) {
  if (!is_single_case(spec, id)) return spec.id;
  if (id.starts_with(spec.item + "::")) return spec.id + std::string(id.substr(spec.item.size()));
  return fmt::format("{} in {}", id, spec.id);
}

}  // namespace coord
