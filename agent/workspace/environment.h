// The variables that an attempt sees.
#pragma once

#include "agent/process/attempt_context.h"

namespace coord {

// `ports` has one for each of the shard's, and one more for a launcher.
Environment attempt_environment(Environment inherited, const AttemptContext& context,
                                const NodeInfo& node, const std::vector<int>& ports,
                                const fs::path& tmp);

std::size_t ports_needed(const ShardSpec& spec);

int global_rank(const Assignment& assignment, int local_rank);
void add_rank_variables(Environment& env, const Assignment& assignment, int local_rank);

}  // namespace coord
