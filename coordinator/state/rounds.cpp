#include "coordinator/state/rounds.h"

#include <algorithm>
#include <unordered_map>

#include "common/base/hash.h"

namespace coord {
namespace {

struct Round : PartResult {
  bool retries_cases = false;
};

std::unordered_map<std::string, Case*> by_id(std::vector<Case>& cases) {
  std::unordered_map<std::string, Case*> places;
  for (Case& one : cases) places.emplace(one.id, &one);
  return places;
}

const KnownFailure* excuse_for(const Shard& shard, const Case& one) {
  if (!shard.known_failures || shard.spec.role != Role::Test) return nullptr;
  return find_excuse(*shard.known_failures, shard.spec.id, one);
}

// The merged case has the message of only one rank, so each rank's own failure is checked. Ranks
// that merely lost their peer don't count.
bool is_excused_on_each_rank(const Shard& shard, const Attempt& attempt, const Case& merged) {
  if (shard.spec_of(attempt.turn.part).launcher == Launcher::None) return true;
  const std::string ranks = merged.message.substr(0, merged.message.find(": ") + 2);
  for (const NodeReport& report : attempt.reports) {
    for (const RankReport& rank : report.ranks) {
      const auto own = std::ranges::find(rank.account.cases, merged.id, &Case::id);
      if (rank.lost_peer || own == rank.account.cases.end() || own->outcome != CaseOutcome::Failed)
        continue;
      Case told = *own;
      told.message = ranks + told.message;
      if (excuse_for(shard, told) == nullptr) return false;
    }
  }
  return true;
}

bool blames_cases(const Shard& shard, const Attempt& attempt) {
  const ShardSpec& spec = shard.spec_of(attempt.turn.part);
  // Metrics are judged only after a pass, so a failed case may hide a breach.
  return attempt.judgement && is_failure(attempt.judgement->outcome) &&
         (spec.metrics.empty() || is_one_case(spec)) && only_cases_failed(spec, attempt.reports);
}

// Adds those of `spec.cases` that the process didn't report, and returns their number.
std::size_t add_missing(const ShardSpec& spec, std::vector<Case>& cases, CaseOutcome outcome,
                        const std::string& why) {
  if (spec.cases.empty()) return 0;
  const auto places = by_id(cases);
  const std::size_t had = cases.size();
  for (const std::string& id : spec.cases) {
    if (!places.contains(id)) cases.push_back({.id = id, .outcome = outcome, .message = why});
  }
  return cases.size() - had;
}

void extend(Round& round, const Shard& shard, const Attempt& attempt) {
  Judgement judgement = attempt.judgement.value_or(Judgement{});
  round.retries_cases |= attempt.turn.retries_cases;
  if (judgement.outcome == Outcome::Lost) {
    if (!is_failure(round.judgement.outcome)) round.judgement = {Outcome::NotRun, judgement.reason};
    return;
  }
  std::vector<Case> cases = cases_in(shard, attempt);
  if (judgement.outcome == Outcome::Cancelled) {
    const std::size_t failed = count_unexcused(cases);
    judgement = failed == 0 ? Judgement{}
                            : Judgement{Outcome::Failed, count_of(failed, "case") +
                                                             " failed before the run was stopped"};
  }
  const bool is_by_cases = blames_cases(shard, attempt);
  // The reason counts the failed cases, which alone would not make it red.
  if (is_failure(judgement.outcome) && count_cases(cases, CaseOutcome::Failed) > 0 &&
      count_unexcused(cases) == 0) {
    if (const std::string why = broken_promise(shard.spec_of(attempt.turn.part), attempt.reports);
        !why.empty())
      judgement.reason += "; " + why;
  }
  if (!attempt.turn.continues_round()) {
    const std::size_t missing =
        round.retries_cases
            ? 0
            : add_missing(shard.spec_of(attempt.turn.part), cases, CaseOutcome::NotRun,
                          "the test process did not collect this case");
    if (missing > 0 && is_green(judgement.outcome)) {
      judgement = {
          Outcome::NotRun,
          fmt::format("{} that the discovery had found did not exist in the run, which had "
                      "other GPUs or variables",
                      count_of(missing, "case"))};
    }
    round = {{judgement, std::move(cases), is_by_cases}, round.retries_cases};
    return;
  }
  // The crash stays the round's verdict, unless a later process fails outside its cases.
  if (is_failure(judgement.outcome) && !is_by_cases &&
      std::exchange(round.only_cases_failed, false))
    round.judgement.reason += "; then: " + judgement.reason;
  const auto places = by_id(round.cases);
  for (Case& one : cases) {
    const auto place = places.find(one.id);
    if (place != places.end() && place->second->outcome == CaseOutcome::NotRun)
      *place->second = std::move(one);
  }
}

struct Merger {
  std::vector<Case> cases;
  std::size_t left_out = 0;  // Of those that had failed or not run.
};

// A failure is made good only by a pass of the same case.
Merger merge_retry(const ShardSpec& spec, const std::vector<Case>& earlier, Round& later) {
  Merger merger;
  auto places = by_id(later.cases);
  for (const Case& old : earlier) {
    auto place = places.extract(old.id);
    const Case* now = place ? place.mapped() : nullptr;
    const bool was_due = old.outcome > CaseOutcome::Passed && old.id != spec.item &&
                         (old.known.empty() || !later.retries_cases);
    const bool had_failed = was_due && old.outcome == CaseOutcome::Failed;
    if (now == nullptr ? was_due : had_failed && now->outcome == CaseOutcome::Skipped) {
      ++merger.left_out;
      merger.cases.push_back(old);
    } else if (now == nullptr) {
      if (later.retries_cases) merger.cases.push_back(old);
    } else if (had_failed && now->outcome == CaseOutcome::NotRun) {
      merger.cases.push_back(old);
    } else if ((had_failed || old.flaky) && now->outcome == CaseOutcome::Passed) {
      merger.cases.push_back({.id = old.id,
                              .outcome = CaseOutcome::Passed,
                              .time = now->time,
                              .message = old.message,
                              .details = old.details,
                              .flaky = true});
    } else {
      merger.cases.push_back(*now);
    }
  }
  for (const Case& one : later.cases) {
    if (places.contains(one.id)) merger.cases.push_back(one);
  }
  return merger;
}

// `lead` starts the reason if the later round makes the failure good.
PartResult after_retry(const ShardSpec& spec, PartResult earlier, Round later,
                       const std::string& lead) {
  const Outcome outcome = later.judgement.outcome;
  if (outcome == Outcome::NotRun) return earlier;
  auto [cases, left_out] = merge_retry(spec, earlier.cases, later);
  const std::size_t failed = count_cases(cases, CaseOutcome::Failed);
  const Judgement count{Outcome::Failed,
                        fmt::format("{} of {} failed", failed, count_of(cases.size(), "case"))};
  if (is_failure(outcome)) {
    const bool counts_too_few =
        later.retries_cases && later.only_cases_failed && outcome == Outcome::Failed;
    return {counts_too_few ? count : later.judgement, std::move(cases), later.only_cases_failed};
  }
  if (left_out > 0 || (outcome != Outcome::Passed && !later.retries_cases)) {
    earlier.judgement.reason += "; the retry skipped or left out what had failed";
    const auto places = by_id(earlier.cases);
    for (Case& one : cases) {
      const auto place = places.find(one.id);
      if (one.flaky && left_out > 0 && place != places.end()) *place->second = std::move(one);
    }
    return earlier;
  }
  if (failed > 0) return {count, std::move(cases), true};
  return {{Outcome::Flaky, lead + earlier.judgement.reason}, std::move(cases)};
}

// The earlier round had failed or skipped cases.
PartResult after_plain_run(const ShardSpec& spec, const PlainRunOwed& owed, PartResult earlier,
                           Round later) {
  const std::string lead = fmt::format("passed fresh and alone, but {}: ", owed.suspect);
  if (!is_green(earlier.judgement.outcome))
    return after_retry(spec, std::move(earlier), std::move(later), lead);
  const std::size_t skipped = count_cases(earlier.cases, CaseOutcome::Skipped);
  if (later.judgement.outcome == Outcome::NotRun) {
    for (Case& one : earlier.cases) {
      if (one.outcome == CaseOutcome::Skipped)
        one = {.id = one.id,
               .message = fmt::format("it skipped {}, and could not be checked in a fresh process",
                                      owed.suspect)};
    }
    return {later.judgement, std::move(earlier.cases)};
  }
  if (later.judgement.outcome == Outcome::Passed &&
      count_cases(later.cases, CaseOutcome::Skipped) < skipped)
    later.judgement = {Outcome::Flaky, fmt::format("{}{} skipped", lead, skipped)};
  return {later.judgement, std::move(later.cases), later.only_cases_failed};
}

// Adds what follows from the cases: a framework's own retry, and known failures.
void weigh_cases(PartResult& result) {
  Judgement& judgement = result.judgement;
  const auto flaky = std::count_if(result.cases.begin(), result.cases.end(),
                                   [](const Case& one) { return one.flaky; });
  if (judgement.outcome == Outcome::Passed && flaky > 0) {
    judgement = {Outcome::Flaky,
                 fmt::format("{}; {} only on a rerun", judgement.reason, count_of(flaky, "case"))};
  }
  judgement.is_known = is_failure(judgement.outcome) && result.only_cases_failed &&
                       count_cases(result.cases, CaseOutcome::Failed) > 0 &&
                       count_unexcused(result.cases) == 0 &&
                       count_cases(result.cases, CaseOutcome::NotRun) == 0;
}

}  // namespace

std::vector<Case> cases_in(const Shard& shard, const Attempt& attempt) {
  std::vector<Case> cases = cases_of(attempt.reports);
  if (attempt.first_failure && !attempt.first_failure->id.empty() && cases.empty())
    cases.push_back(*attempt.first_failure);
  for (Case& one : cases) {
    const KnownFailure* entry = excuse_for(shard, one);
    one.known =
        entry != nullptr && is_excused_on_each_rank(shard, attempt, one) ? entry->reason : "";
  }
  if (cases.empty() && shard.known_failures && is_one_case(shard.spec) &&
      blames_cases(shard, attempt)) {
    Case own{.id = own_case_id(shard.spec),
             .outcome = CaseOutcome::Failed,
             .time = attempt.end - attempt.start,
             .message = attempt.judgement->reason,
             .ended_process = attempt.judgement->outcome != Outcome::Failed};
    if (const KnownFailure* entry = excuse_for(shard, own)) {
      own.known = entry->reason;
      cases.push_back(std::move(own));
    }
  }
  return cases;
}

Duration time_in(const std::vector<Case>& cases) {
  Duration sum{};
  for (const Case& one : cases) sum = std::min(sum + one.time, kLongestDuration);
  return sum;
}

std::size_t count_unexcused(const std::vector<Case>& cases) {
  return std::count_if(cases.begin(), cases.end(),
                       [](const Case& one) { return one.is_unexcused_failure(); });
}

bool failed_only_as_known(const Shard& shard, const Attempt& attempt) {
  if (!shard.known_failures || !blames_cases(shard, attempt)) return false;
  const std::vector<Case> cases = cases_in(shard, attempt);
  return count_cases(cases, CaseOutcome::Failed) > 0 && count_unexcused(cases) == 0;
}

std::set<int> void_rounds(const Shard& shard, int part) {
  std::set<int> rounds;
  for (const Attempt& attempt : shard.attempts) {
    const WorkItem& work = attempt.turn;
    if (work.part == part &&
        (attempt.discounted || (work.retries_cases && rounds.contains(work.round - 1))))
      rounds.insert(work.round);
  }
  return rounds;
}

bool is_expected_failure(const Case& skipped) {
  return skipped.message == "xfail" || skipped.message.starts_with("xfail: ");
}

std::map<std::string, std::vector<const Case*>> skips_among(const std::vector<Case>& cases) {
  std::map<std::string_view, std::vector<const Case*>> by_reason;
  for (const Case& one : cases) {
    if (one.outcome == CaseOutcome::Skipped) by_reason[one.message].push_back(&one);
  }
  std::map<std::string, std::vector<const Case*>> skips;
  for (auto& [reason, skipped] : by_reason) {
    std::ranges::sort(skipped, {}, &Case::id);
    std::string text(reason);
    for (const Case* one : skipped) text += '\0' + one->id;
    const std::string key = (is_expected_failure(*skipped[0]) ? "x" : "") + short_hash(text, 12);
    skips[key] = std::move(skipped);
  }
  return skips;
}

PartResult result_of(const Shard& shard, int part) {
  const ShardSpec& spec = shard.spec_of(part);
  std::map<int, Round> rounds;
  for (const Attempt& attempt : shard.attempts) {
    if (attempt.turn.part == part) extend(rounds[attempt.turn.round], shard, attempt);
  }
  const PlainRunOwed* owed = shard.plain_run_of(part);
  // A plain run that is still owed counts as a round that did not run.
  if (owed != nullptr) rounds.try_emplace(owed->round);
  std::optional<PartResult> result;
  const std::set<int> discounted = void_rounds(shard, part);
  for (auto& [number, round] : rounds) {
    if (discounted.contains(number)) continue;
    if (!result) {
      result = std::move(round);
    } else if (owed != nullptr && number >= owed->round) {
      result = after_plain_run(spec, *std::exchange(owed, nullptr), std::move(*result),
                               std::move(round));
    } else {
      result =
          after_retry(spec, std::move(*result), std::move(round), "passed on a retry, after: ");
    }
  }
  if (!result) {
    result.emplace();
    const auto skipped = shard.skipped_parts.find(part);
    std::string skip = spec.skip.empty() ? shard.spec.skip : spec.skip;
    if (skipped != shard.skipped_parts.end()) skip = skipped->second;
    if (!rounds.empty()) result->judgement.reason = rounds.rbegin()->second.judgement.reason;
    if (!skip.empty()) result->judgement = {Outcome::Skipped, skip};
    add_missing(spec, result->cases, skip.empty() ? CaseOutcome::NotRun : CaseOutcome::Skipped,
                skip);
  }
  weigh_cases(*result);
  return std::move(*result);
}

}  // namespace coord
