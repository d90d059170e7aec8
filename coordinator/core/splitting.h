// `split`: from one long shard to parts that run side by side.
#pragma once

#include "coordinator/schedule/estimates.h"

namespace coord {

bool may_split(const Shard& shard);

// A census is the task that lists a test's cases, where history doesn't know them.
ShardSpec census_of(const ShardSpec& test);

// The shard's portions. Empty if the shard runs whole, and none if it first needs a census.
std::optional<std::vector<Portion>> plan_split(const State& state, const Estimates& estimates,
                                               const ShardSpec& spec, const Shard* census);

// The cases of one part. None if the shard isn't split.
std::optional<CaseShare> share_of(const Shard& shard, int part);

}  // namespace coord
