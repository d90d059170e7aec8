// An attempt passes only if every witness agrees: each node, each rank's framework, the exit code
// and `expect`.
#pragma once

#include <span>

#include "common/model/attempt.h"

namespace coord {

struct Judgement {
  Outcome outcome = Outcome::NotRun;
  std::string reason;

  bool is_known = false;  // Of a verdict: `known_failures` excuses all of its failures.

  COORD_FIELDS(outcome, reason, is_known)
};

// `reports` has one for each node, the head's first.
Judgement judge(const ShardSpec& spec, std::span<const NodeReport> reports);

inline constexpr std::string_view kNoCases = "it has no cases to run";
// By the cases alone, as for a process that ended in good order.
Judgement judge_ended_cases(const std::vector<Case>& cases);

// Whether the attempt failed for nothing but its cases, so that it would pass if those did.
bool only_cases_failed(const ShardSpec& spec, std::span<const NodeReport> reports);

// The rank that failed first by itself, or null. A rank that was stopped or timed out doesn't
// count. What each node had heard by then decides, and the nodes' clocks only break a tie.
const RankReport* first_failed_rank(std::span<const NodeReport> reports);

// Adds `more` to `cases`. A case that is in both keeps its worse outcome.
void merge_worst(std::vector<Case>& cases, const std::vector<Case>& more);

// Each case, with the outcome of its worst rank. A failure's message names its ranks.
std::vector<Case> cases_of(std::span<const NodeReport> reports);

std::size_t count_cases(const std::vector<Case>& cases, CaseOutcome outcome);

bool output_held(std::span<const NodeReport> reports, const std::string& pattern);
// Why `expect` or a later step, such as `after`, fails the attempt. Empty if neither does.
std::string broken_promise(const ShardSpec& spec, std::span<const NodeReport> reports);

// Why the output breaks `expect.not_output`. Empty if it doesn't.
std::string forbidden_output(const ShardSpec& spec, std::span<const NodeReport> reports);

}  // namespace coord
