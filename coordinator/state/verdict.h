// From a shard's attempts to what comes next, and to its verdict.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

struct FollowUp {
  WorkItem turn;
  Duration delay{};
};

// An attempt that had failed before it was lost or cancelled stays failed.
Judgement with_first_failure(const Attempt& attempt, Judgement judgement);

// The attempt that follows `ended` in its part: a retry of the part or of its failed cases, the
// cases that a crash or a hang left, or the same again after a lost node.
std::optional<FollowUp> follow_up(const Shard& shard, const Attempt& ended);

// Whether a failure in this round might be followed by another round.
bool has_retries_left(const Shard& shard, const WorkItem& work);

// The next turn of each part that isn't finished. None of the shard's attempts may be running.
std::vector<WorkItem> work_left(const Shard& shard, ShardIndex index, int parts);

// The rounds that a shard has yet to get, because attempts were discounted or their start is
// suspect.
std::vector<WorkItem> owed_work(const Shard& shard);

// `unfinished` is the reason for a part that was kept from its end.
Judgement verdict_of(const Shard& shard, int parts, const std::string& unfinished);

// The cases of a shard that has a verdict. A shard that failed or didn't run always has a case that
// says so, so that no reader of cases alone takes it for green.
std::vector<Case> final_cases(const Shard& shard);
// The same without a copy, where one process passed the shard at once. Otherwise null.
const std::vector<Case>* cases_of_plain_pass(const Shard& shard);

}  // namespace coord
