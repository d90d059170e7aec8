#include "coordinator/coverage/counted.h"

#include "coordinator/state/tally.h"

namespace coord {
namespace {

Outcome outcome_of_attempt(const Attempt& attempt) {
  return attempt.judgement ? attempt.judgement->outcome : Outcome::Lost;
}

std::string cut_short_by(Outcome outcome) {
  if (is_green(outcome) || outcome == Outcome::Failed) return "";
  if (outcome == Outcome::Crashed) return "it crashed";
  return outcome == Outcome::TimedOut ? "it timed out" : "it did not run, or not to its end";
}

}  // namespace

std::vector<const Attempt*> counted_attempts(const Shard& shard) {
  std::map<int, std::vector<const Attempt*>> parts;
  for (const Attempt& attempt : shard.attempts) {
    if (attempt.discounted || outcome_of_attempt(attempt) == Outcome::Lost) continue;
    std::vector<const Attempt*>& round = parts[attempt.turn.part];
    // An attempt of only some cases adds to those before it.
    if (attempt.turn.only_cases.empty()) round.clear();
    round.push_back(&attempt);
  }
  std::vector<const Attempt*> counted;
  for (const auto& [part, round] : parts) counted.insert(counted.end(), round.begin(), round.end());
  return counted;
}

std::string why_unfinished(const Shard& shard) {
  // A server has no end of its own. Only the counters of compiled code need a harvest after it.
  if (shard.spec.role == Role::Service && shard.spec.coverage &&
      !shard.spec.coverage->measures_native() && !shard.attempts.empty() &&
      outcome_of_attempt(shard.attempts.back()) == Outcome::Cancelled)
    return "";
  std::string why = cut_short_by(outcome_of(shard));
  // One part's failure hides from the verdict what became of the others.
  std::set<int> parts_left;
  for (const Attempt& attempt : shard.attempts) parts_left.insert(attempt.turn.part);
  for (const Attempt* attempt : counted_attempts(shard)) {
    parts_left.erase(attempt->turn.part);
    if (why.empty()) why = cut_short_by(outcome_of_attempt(*attempt));
  }
  const bool never_began = shard.attempts.empty() && outcome_of(shard) != Outcome::Skipped;
  return why.empty() && (never_began || !parts_left.empty()) ? cut_short_by(Outcome::NotRun) : why;
}

}  // namespace coord
