// The variables that an attempt sees: those of common/launch, with this node's values.
#pragma once

#include "agent/process/attempt_context.h"
#include "common/launch/attempt_variables.h"

namespace coord {

// `ports` has as many as ports_needed says.
Environment attempt_environment(Environment inherited, const AttemptContext& context,
                                const NodeInfo& node, const std::vector<int>& ports,
                                const fs::path& tmp);

void add_rank_variables(Environment& env, const Assignment& assignment, int local_rank);

}  // namespace coord
