#pragma once

#include "agent/cli/options.h"
#include "common/base/result.h"

namespace coord {

// Serves run after run, and returns the exit code.
Result<int> serve(const AgentOptions& options);

}  // namespace coord
