// The command line of coord-agent, and what it starts.
#pragma once

#include <variant>
#include "common/base/result.h"
#include "common/model/agent_options.h"

namespace coord {

// An int is an exit code: help was printed, or the usage was wrong.
std::variant<AgentOptions, GpusOptions, int> parse_agent_command_line(int argc, char** argv);

// Serves run after run, and returns the exit code.
Result<int> serve(const AgentOptions& options);

}  // namespace coord
