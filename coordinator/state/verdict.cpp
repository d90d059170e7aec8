#include "coordinator/state/verdict.h"

#include <algorithm>

#include "coordinator/state/rounds.h"

namespace coord {
namespace {

// A test that takes its nodes down must not go through the whole cluster.
constexpr std::size_t kMaxLosses = 3;
// Each further process costs a start-up, and a binary may crash in every case.
constexpr std::size_t kMaxProcessesInRound = 100;

// `work` is in the part's latest round, and `failed_round` has the output.
bool deserves_retry(const Shard& shard, const WorkItem& work, int failed_round) {
  const RetryRules& retry = shard.spec_of(work.part).retry;
  const auto held = [&](const std::string& pattern) {
    return std::any_of(shard.attempts.begin(), shard.attempts.end(), [&](const Attempt& one) {
      return one.turn.part == work.part && one.turn.round == failed_round &&
             is_failure(one.judgement.value_or(Judgement{}).outcome) &&
             output_held(one.reports, pattern);
    });
  };
  return has_retries_left(shard, work) &&
         (retry.only_if.empty() || std::any_of(retry.only_if.begin(), retry.only_if.end(), held)) &&
         std::none_of(retry.unless.begin(), retry.unless.end(), held);
}

// `expect.output` is judged on the output of the whole shard, so it forbids a retry of single
// cases.
bool may_retry_cases(const ShardSpec& spec, const PartResult& result) {
  return spec.retry.scope == RetryScope::Case && result.only_cases_failed && !is_one_case(spec) &&
         spec.expect.required.empty();
}

bool broke_off_in_case(const Attempt& attempt) {
  return attempt.judgement->outcome == Outcome::Crashed ||
         std::any_of(attempt.reports.begin(), attempt.reports.end(),
                     [](const NodeReport& report) { return report.case_timed_out; });
}

// Empty unless the process settled at least one case, so that the series must end.
Strings cases_left_by_crash(const Attempt& ended) {
  const std::vector<Case> cases = cases_of(ended.reports);
  Strings left;
  for (const Case& one : cases) {
    if (one.outcome == CaseOutcome::NotRun) left.push_back(one.id);
  }
  return left.size() < cases.size() ? left : Strings{};
}

std::optional<FollowUp> rest_of_round(const Shard& shard, const Attempt& ended) {
  const auto in_round = static_cast<std::size_t>(
      std::count_if(shard.attempts.begin(), shard.attempts.end(), [&](const Attempt& one) {
        return one.turn.part == ended.turn.part && one.turn.round == ended.turn.round;
      }));
  if (!broke_off_in_case(ended) || in_round >= kMaxProcessesInRound) return std::nullopt;
  WorkItem rest = ended.turn;
  rest.only_cases = cases_left_by_crash(ended);
  rest.retries_cases = false;
  return rest.only_cases.empty() ? std::nullopt : std::optional(FollowUp{rest});
}

std::size_t losses_of(const Shard& shard, int part) {
  return std::count_if(shard.attempts.begin(), shard.attempts.end(), [&](const Attempt& one) {
    return one.turn.part == part && one.judgement && one.judgement->outcome == Outcome::Lost &&
           !one.discounted && !one.excused;
  });
}

// A part of a split gives a digest of all the cases that it found as its `listing`.
bool parts_disagree(const Shard& shard) {
  std::set<std::string_view> digests;
  for (const Attempt& attempt : shard.attempts) {
    const std::string& digest = attempt.reports.front().findings.listing;
    if (!shard.portions.empty() && !digest.empty()) digests.insert(digest);
  }
  return digests.size() > 1;
}

CaseOutcome case_outcome(Outcome outcome) {
  if (is_failure(outcome)) return CaseOutcome::Failed;
  if (!is_green(outcome)) return CaseOutcome::NotRun;
  return outcome == Outcome::Skipped ? CaseOutcome::Skipped : CaseOutcome::Passed;
}

}  // namespace

Judgement with_first_failure(const Attempt& attempt, Judgement judgement) {
  // A cancelled attempt that reports its failed cases already counts as failed.
  const bool hides_it = judgement.outcome == Outcome::Lost ||
                        (judgement.outcome == Outcome::Cancelled &&
                         count_cases(cases_of(attempt.reports), CaseOutcome::Failed) == 0);
  const auto blames_node = [](const NodeReport& report) { return report.blames_node; };
  if (!attempt.first_failure || !hides_it ||
      std::any_of(attempt.reports.begin(), attempt.reports.end(), blames_node))
    return judgement;
  const Case& first = *attempt.first_failure;
  return {attempt.failed_as,
          fmt::format("{}; then: {}", first.id.empty() ? first.message : first.id + " failed",
                      judgement.reason)};
}

std::optional<FollowUp> follow_up(const Shard& shard, const Attempt& ended) {
  const Outcome outcome = ended.judgement.value_or(Judgement{}).outcome;
  const bool may_owe_more = outcome == Outcome::Lost || is_failure(outcome) ||
                            (is_green(outcome) && ended.turn.continues_round());
  const Role role = shard.spec.role;
  const bool runs_once = role == Role::Control || role == Role::Company || role == Role::Service;
  if (ended.discounted || runs_once || !may_owe_more) return std::nullopt;
  WorkItem turn = ended.turn;
  if (outcome == Outcome::Lost) {
    const std::size_t losses = losses_of(shard, turn.part);
    turn.goes_last = turn.goes_alone = losses + 1 == kMaxLosses;
    return losses < kMaxLosses ? std::optional(FollowUp{turn}) : std::nullopt;
  }
  const ShardSpec& spec = shard.spec_of(turn.part);
  if (!deserves_retry(shard, turn, turn.round)) return rest_of_round(shard, ended);

  const PartResult result = result_of(shard, turn.part);
  if (!is_failure(result.judgement.outcome) || result.judgement.is_known) return std::nullopt;
  FollowUp retry{{turn.shard, turn.part, turn.round + 1}, spec.retry.delay};
  const bool is_by_case = may_retry_cases(spec, result);
  const bool is_known_so_far =
      result.only_cases_failed && !is_one_case(spec) && count_unexcused(result.cases) == 0;
  if (auto rest = is_by_case || is_known_so_far ? rest_of_round(shard, ended) : std::nullopt)
    return rest;
  for (const Case& one : result.cases) {
    if (is_by_case && (one.is_unexcused_failure() || one.outcome == CaseOutcome::NotRun))
      retry.turn.only_cases.push_back(one.id);
  }
  retry.turn.retries_cases = !retry.turn.only_cases.empty();
  return retry;
}

bool has_retries_left(const Shard& shard, const WorkItem& work) {
  return work.round - static_cast<int>(void_rounds(shard, work.part).size()) <
         shard.spec_of(work.part).retry.count;
}

std::vector<WorkItem> work_left(const Shard& shard, ShardIndex index, int parts) {
  std::vector<const Attempt*> latest(parts);
  for (const Attempt& attempt : shard.attempts) {
    if (attempt.turn.part >= 0 && attempt.turn.part < parts) latest[attempt.turn.part] = &attempt;
  }
  std::vector<WorkItem> turns;
  for (int part = 0; part < parts; ++part) {
    const Attempt* last = latest[part];
    if (shard.skipped_parts.contains(part) || !shard.spec_of(part).skip.empty()) continue;
    if (last == nullptr) {
      turns.push_back({index, part});
    } else if (last->judgement.value_or(Judgement{}).outcome != Outcome::Cancelled) {
      if (auto next = follow_up(shard, *last)) turns.push_back(std::move(next->turn));
    } else if (count_unexcused(cases_in(shard, *last)) == 0) {
      turns.push_back(last->turn);
    }
  }
  return turns;
}

std::vector<WorkItem> owed_work(const Shard& shard) {
  std::map<int, WorkItem> parts;
  for (const Attempt& attempt : shard.attempts) {
    if (attempt.discounted) parts[attempt.turn.part] = attempt.turn;
  }
  std::vector<WorkItem> owed;
  for (const PlainRunOwed& run : shard.plain_runs) {
    const auto is_it = [&](const Attempt& one) {
      return one.turn.part == run.part && one.turn.round == run.round;
    };
    if (std::ranges::any_of(shard.attempts, is_it)) continue;
    owed.push_back({run.shard, run.part, run.round});
    parts.erase(run.part);
  }
  for (auto& [part, turn] : parts) {
    const std::set<int> discounted = void_rounds(shard, part);
    const Attempt* last_valid = nullptr;
    for (const Attempt& attempt : shard.attempts) {
      if (attempt.turn.part != part) continue;
      turn.round = attempt.turn.round;
      if (!discounted.contains(turn.round) && attempt.turn.only_cases.empty())
        last_valid = &attempt;
    }
    const Judgement standing = result_of(shard, part).judgement;
    const bool lacks_plain_run = shard.plain_run_of(part) != nullptr && last_valid != nullptr &&
                                 last_valid->turn.round < shard.plain_run_of(part)->round;
    if (last_valid == nullptr || lacks_plain_run ||
        (is_failure(standing.outcome) && !standing.is_known &&
         deserves_retry(shard, turn, last_valid->turn.round))) {
      owed.push_back({turn.shard, part, turn.round + 1});
    }
  }
  return owed;
}

Judgement verdict_of(const Shard& shard, int parts, const std::string& unfinished) {
  std::vector<PartResult> results;
  results.reserve(parts);
  for (int part = 0; part < parts; ++part) results.push_back(result_of(shard, part));
  // A known failure must not hide that another part didn't run.
  const auto gravity = [](const PartResult& result) {
    const Judgement& one = result.judgement;
    return std::pair(one.is_known ? Outcome::Flaky : one.outcome, one.outcome);
  };
  Judgement verdict = std::ranges::max_element(results, {}, gravity)->judgement;
  if (verdict.outcome == Outcome::NotRun && !unfinished.empty()) verdict.reason = unfinished;
  for (int part = 0; verdict.outcome == Outcome::NotRun && part < parts; ++part) {
    const std::size_t losses = losses_of(shard, part);
    if (losses < kMaxLosses - 1) continue;
    verdict.reason = fmt::format("it was lost with its node {} times, and may be the cause; {}",
                                 losses, verdict.reason);
    break;
  }
  if ((is_green(verdict.outcome) || verdict.is_known) && parts_disagree(shard)) {
    return {Outcome::NotRun,
            "its parts collected different cases, so some may not have run; give it `split: 1`, or "
            "ids that are the same on every GPU"};
  }
  const auto is_plain = [](const PartResult& one) {
    return is_green(one.judgement.outcome) || one.only_cases_failed;
  };
  const bool counts_failures = verdict.outcome == Outcome::Failed && !shard.spec.apart.empty() &&
                               std::ranges::all_of(results, is_plain);
  if ((verdict.outcome == Outcome::Passed || counts_failures) && shard.parts_in_repeat() > 1) {
    // One part's own reason would count only its cases.
    std::vector<Case> cases;
    for (const PartResult& result : results) merge_worst(cases, result.cases);
    verdict.reason = counts_failures
                         ? fmt::format("{} of {} failed", count_cases(cases, CaseOutcome::Failed),
                                       count_of(cases.size(), "case"))
                         : fmt::format("{} passed in {}", count_cases(cases, CaseOutcome::Passed),
                                       count_of(shard.parts_in_repeat(), "part"));
  }
  if (parts > 1 && is_failure(verdict.outcome)) {
    const auto failed = std::count_if(results.begin(), results.end(), [](const PartResult& one) {
      return is_failure(one.judgement.outcome);
    });
    verdict.reason += fmt::format(" ({} of {} {} failed)", failed, parts,
                                  shard.parts_in_repeat() == 1 ? "repeats" : "parts");
  }
  return verdict;
}

const std::vector<Case>* cases_of_plain_pass(const Shard& shard) {
  const auto is_pass = [](const std::optional<Judgement>& one) {
    return one && one->outcome == Outcome::Passed;
  };
  if (!is_pass(shard.verdict) || shard.attempts.size() != 1 || !shard.spec.apart.empty())
    return nullptr;
  const Attempt& attempt = shard.attempts.front();
  if (!is_pass(attempt.judgement) || !attempt.turn.only_cases.empty() ||
      attempt.reports.size() != 1 || attempt.reports.front().ranks.size() != 1) {
    return nullptr;
  }
  const std::vector<Case>& cases = attempt.reports.front().ranks.front().account.cases;
  return cases.empty() ? nullptr : &cases;
}

std::vector<Case> final_cases(const Shard& shard) {
  if (const std::vector<Case>* plain = cases_of_plain_pass(shard)) return *plain;
  const Judgement verdict = shard.verdict.value_or(Judgement{.reason = std::string(kBrokeOff)});
  std::vector<Case> cases;
  int parts = shard.parts_in_repeat();
  for (const Attempt& attempt : shard.attempts) parts = std::max(parts, attempt.turn.part + 1);
  for (int part = 0; part < parts; ++part) merge_worst(cases, result_of(shard, part).cases);
  for (Case& one : cases) {
    if (one.outcome == CaseOutcome::NotRun && one.message.empty()) one.message = verdict.reason;
  }
  Case own{.id = own_case_id(shard.spec),
           .outcome = case_outcome(verdict.outcome),
           .message = verdict.reason,
           .flaky = verdict.outcome == Outcome::Flaky};
  const bool is_own = is_one_case(shard.spec) && cases.empty();
  if (is_own && !shard.attempts.empty() && shard.attempts.back().judgement) {
    own.time = shard.attempts.back().end - shard.attempts.back().start;
  }
  const bool is_told = is_failure(verdict.outcome) ? verdict.is_known || count_unexcused(cases) > 0
                                                   : count_cases(cases, own.outcome) > 0;
  if (is_own || (!is_green(verdict.outcome) && !is_told)) merge_worst(cases, {own});
  return cases;
}

}  // namespace coord
