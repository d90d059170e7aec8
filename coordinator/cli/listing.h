// The output of `coord list`. With an `explainer`, it also says where each setting comes from.
#pragma once

#include "coordinator/plan/planner.h"

namespace coord {

std::string listing_as_text(const std::vector<ShardSpec>& shards, const Planner* explainer);
std::string listing_as_json(const std::vector<ShardSpec>& shards, const Planner* explainer);

}  // namespace coord
