#include "coordinator/state/verdict.h"

#include <algorithm>
#include <unordered_map>

namespace coord {
namespace {

// A test that takes its nodes down must not go through the whole cluster.
constexpr std::size_t kMaxLosses = 3;
// Each further process costs a start-up, and a binary may crash in every case.
constexpr std::size_t kMaxProcessesInRound = 100;

struct Round {
  Judgement judgement;  // NotRun if it has no result.
  std::vector<Case> cases;
};

std::unordered_map<std::string, Case*> by_id(std::vector<Case>& cases) {
  std::unordered_map<std::string, Case*> places;
  for (Case& one : cases) places.emplace(one.id, &one);
  return places;
}

void extend(Round& round, const Attempt& attempt) {
  Judgement judgement = attempt.judgement.value_or(Judgement{});
  if (judgement.outcome == Outcome::Lost) {
    if (!is_failure(round.judgement.outcome)) round.judgement = {Outcome::NotRun, judgement.reason};
    return;
  }
  std::vector<Case> cases = cases_of(attempt.reports);
  if (attempt.first_failure && !attempt.first_failure->id.empty() && cases.empty())
    cases.push_back(*attempt.first_failure);
  if (judgement.outcome == Outcome::Cancelled) {
    const std::size_t failed = count_cases(cases, CaseOutcome::Failed);
    judgement = failed == 0 ? Judgement{}
                            : Judgement{Outcome::Failed, count_of(failed, "case") +
                                                             " failed before the run was stopped"};
  }
  if (attempt.turn.only_cases.empty()) {
    round = {judgement, std::move(cases)};
    return;
  }
  // The crash stays the round's verdict; the later processes fill in the cases that it left.
  const auto places = by_id(round.cases);
  for (Case& one : cases) {
    const auto place = places.find(one.id);
    if (place != places.end() && place->second->outcome == CaseOutcome::NotRun) {
      *place->second = std::move(one);
    }
  }
}

// The failure of `earlier` is made good only if its cases ran again, and the failed ones passed.
bool makes_good(Round& later, const Round& earlier, const ShardSpec& spec) {
  if (later.judgement.outcome != Outcome::Passed) return false;
  const auto places = by_id(later.cases);
  return std::all_of(earlier.cases.begin(), earlier.cases.end(), [&](const Case& one) {
    if (one.outcome <= CaseOutcome::Passed || one.id == spec.item) return true;
    const auto place = places.find(one.id);
    return place != places.end() &&
           (one.outcome == CaseOutcome::NotRun || place->second->outcome == CaseOutcome::Passed);
  });
}

Round deciding_round(const ShardSpec& spec, std::vector<Round> rounds) {
  Round last = std::move(rounds.back());
  rounds.pop_back();
  if (rounds.empty() || is_failure(last.judgement.outcome)) return last;
  for (auto earlier = rounds.rbegin(); earlier != rounds.rend(); ++earlier) {
    if (makes_good(last, *earlier, spec)) continue;
    if (is_green(last.judgement.outcome)) {
      earlier->judgement.reason += "; the retry skipped or left out what had failed";
    }
    return std::move(*earlier);
  }
  last.judgement = {Outcome::Flaky, "passed on a retry, after: " + rounds.back().judgement.reason};
  return last;
}

// A round is void if the attempt that decided it was discounted.
std::set<int> void_rounds(const Shard& shard, int part) {
  std::set<int> rounds;
  for (const Attempt& attempt : shard.attempts) {
    if (attempt.discounted && attempt.turn.part == part) rounds.insert(attempt.turn.round);
  }
  return rounds;
}

// The deciding round of each part that has an attempt.
std::vector<Round> deciding_rounds(const Shard& shard) {
  std::map<int, std::map<int, Round>> parts;
  for (const Attempt& attempt : shard.attempts)
    extend(parts[attempt.turn.part][attempt.turn.round], attempt);
  std::vector<Round> deciding;
  deciding.reserve(parts.size());
  for (auto& [part, numbered] : parts) {
    const std::set<int> discounted = void_rounds(shard, part);
    std::vector<Round> rounds;
    for (auto& [number, round] : numbered) {
      if (!discounted.contains(number)) rounds.push_back(std::move(round));
    }
    deciding.push_back(rounds.empty()
                           ? Round{{Outcome::NotRun, numbered.rbegin()->second.judgement.reason}}
                           : deciding_round(shard.spec, std::move(rounds)));
  }
  return deciding;
}

// `round` is the part's latest.
bool deserves_retry(const Shard& shard, const Attempt& failed, int round) {
  const RetryRules& retry = shard.spec.retry;
  const auto held = [&](const std::string& pattern) {
    return output_held(failed.reports, pattern);
  };
  return round - static_cast<int>(void_rounds(shard, failed.turn.part).size()) < retry.count &&
         (retry.only_if.empty() || std::any_of(retry.only_if.begin(), retry.only_if.end(), held)) &&
         std::none_of(retry.unless.begin(), retry.unless.end(), held);
}

// Empty unless the crashed process settled at least one case, so that the series must end.
Strings cases_left_by_crash(const Attempt& ended) {
  const std::vector<Case> cases = cases_of(ended.reports);
  Strings left;
  for (const Case& one : cases) {
    if (one.outcome == CaseOutcome::NotRun) left.push_back(one.id);
  }
  return left.size() < cases.size() ? left : Strings{};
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
  // A cancelled one that has its failed cases counts as failed as it is.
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
  if (ended.discounted || shard.spec.role == Role::Control ||
      (outcome != Outcome::Lost && !is_failure(outcome)))
    return std::nullopt;
  WorkItem turn = ended.turn;
  if (outcome == Outcome::Lost) {
    const std::size_t losses = losses_of(shard, turn.part);
    turn.goes_last = turn.goes_alone = losses + 1 == kMaxLosses;
    return losses < kMaxLosses ? std::optional(FollowUp{turn}) : std::nullopt;
  }
  const auto in_round = static_cast<std::size_t>(
      std::count_if(shard.attempts.begin(), shard.attempts.end(), [&](const Attempt& one) {
        return one.turn.part == turn.part && one.turn.round == turn.round;
      }));
  if (is_failure(outcome) && deserves_retry(shard, ended, turn.round)) {
    return FollowUp{{turn.shard, turn.part, turn.round + 1}, shard.spec.retry.delay};
  }
  if (outcome != Outcome::Crashed || in_round >= kMaxProcessesInRound) return std::nullopt;
  turn.only_cases = cases_left_by_crash(ended);
  return turn.only_cases.empty() ? std::nullopt : std::optional(FollowUp{turn});
}

std::vector<WorkItem> work_left(const Shard& shard, ShardIndex index, int parts) {
  std::vector<const Attempt*> latest(parts);
  for (const Attempt& attempt : shard.attempts) {
    if (attempt.turn.part >= 0 && attempt.turn.part < parts) latest[attempt.turn.part] = &attempt;
  }
  std::vector<WorkItem> turns;
  for (int part = 0; part < parts; ++part) {
    const Attempt* last = latest[part];
    if (last == nullptr) {
      turns.push_back({index, part});
    } else if (last->judgement.value_or(Judgement{}).outcome != Outcome::Cancelled) {
      if (auto next = follow_up(shard, *last)) turns.push_back(std::move(next->turn));
    } else if (count_cases(cases_of(last->reports), CaseOutcome::Failed) == 0) {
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
  for (auto& [part, turn] : parts) {
    const std::set<int> discounted = void_rounds(shard, part);
    const Attempt* last_valid = nullptr;
    for (const Attempt& attempt : shard.attempts) {
      if (attempt.turn.part != part) continue;
      turn.round = attempt.turn.round;
      if (!discounted.contains(turn.round) && attempt.turn.only_cases.empty())
        last_valid = &attempt;
    }
    if (last_valid == nullptr || (is_failure(last_valid->judgement.value_or(Judgement{}).outcome) &&
                                  deserves_retry(shard, *last_valid, turn.round))) {
      owed.push_back({turn.shard, part, turn.round + 1});
    }
  }
  return owed;
}

Judgement verdict_of(const Shard& shard, int parts, const std::string& unfinished) {
  std::vector<Round> rounds = deciding_rounds(shard);
  rounds.resize(parts);
  Judgement verdict = std::max_element(rounds.begin(), rounds.end(), [](auto& a, auto& b) {
                        return a.judgement.outcome < b.judgement.outcome;
                      })->judgement;
  if (verdict.outcome == Outcome::NotRun && !unfinished.empty()) verdict.reason = unfinished;
  for (int part = 0; verdict.outcome == Outcome::NotRun && part < parts; ++part) {
    const std::size_t losses = losses_of(shard, part);
    if (losses < kMaxLosses - 1) continue;
    verdict.reason = fmt::format("it was lost with its node {} times, and may be the cause; {}",
                                 losses, verdict.reason);
    break;
  }
  if (is_green(verdict.outcome) && parts_disagree(shard)) {
    return {Outcome::NotRun,
            "its parts collected different cases, so some may not have run; give it `split: 1`, or "
            "ids that are the same on every GPU"};
  }
  if (verdict.outcome == Outcome::Passed && !shard.portions.empty()) {
    // One part's own reason would count only its cases.
    std::vector<Case> cases;
    for (const Round& round : rounds) merge_worst(cases, round.cases);
    verdict.reason = fmt::format("{} passed in {}", count_cases(cases, CaseOutcome::Passed),
                                 count_of(shard.portions.size(), "part"));
  }
  if (parts > 1 && is_failure(verdict.outcome)) {
    const auto failed = std::count_if(rounds.begin(), rounds.end(), [](const Round& round) {
      return is_failure(round.judgement.outcome);
    });
    verdict.reason += fmt::format(" ({} of {} {} failed)", failed, parts,
                                  shard.portions.empty() ? "repeats" : "parts");
  }
  return verdict;
}

const std::vector<Case>* cases_of_plain_pass(const Shard& shard) {
  const auto is_pass = [](const std::optional<Judgement>& one) {
    return one && one->outcome == Outcome::Passed;
  };
  if (!is_pass(shard.verdict) || shard.attempts.size() != 1) return nullptr;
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
  const Judgement verdict = shard.verdict.value_or(Judgement{.reason = "the run broke off"});
  std::vector<Case> cases;
  for (Round& round : deciding_rounds(shard)) {
    if (cases.empty()) {
      cases = std::move(round.cases);
    } else {
      merge_worst(cases, round.cases);
    }
  }
  Case own{.id = own_case_id(shard.spec),
           .outcome = case_outcome(verdict.outcome),
           .message = verdict.reason};
  const bool is_own = is_one_case(shard.spec) && cases.empty();
  if (is_own && !shard.attempts.empty() && shard.attempts.back().judgement) {
    own.time = shard.attempts.back().end - shard.attempts.back().start;
  }
  if (is_own || (!is_green(verdict.outcome) && count_cases(cases, own.outcome) == 0)) {
    merge_worst(cases, {own});
  }
  return cases;
}

}  // namespace coord
