// From the attempts of one part to its result, case by case. A round's later processes fill in the
// cases that a crash or a hang left, and a later round may make good what an earlier one failed.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

struct PartResult {
  Judgement judgement;  // NotRun if it has none.
  std::vector<Case> cases;
  bool only_cases_failed = false;  // It would pass if its cases did.
};

// Each failed case has its `known`, if it has one.
std::vector<Case> cases_in(const Shard& shard, const Attempt& attempt);
// The sum of their times.
Duration time_in(const std::vector<Case>& cases);

// The failed cases that `known_failures` doesn't list.
std::size_t count_unexcused(const std::vector<Case>& cases);
// It failed, and `known_failures` lists all that did.
bool failed_only_as_known(const Shard& shard, const Attempt& attempt);

// A round is void if the attempt that decided it was discounted, or if it only retried cases of one
// that is void.
std::set<int> void_rounds(const Shard& shard, int part);

bool is_expected_failure(const Case& skipped);
// The cases that skipped for each reason, under a digest of that reason and their ids. Expected
// failures come last.
std::map<std::string, std::vector<const Case*>> skips_among(const std::vector<Case>& cases);

// As far as the attempts have come.
PartResult result_of(const Shard& shard, int part);

}  // namespace coord
