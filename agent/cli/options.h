#pragma once

#include <variant>

#include "common/model/agent_options.h"

namespace coord {

// An int is an exit code: help was printed, or the usage was wrong.
std::variant<AgentOptions, GpusOptions, int> parse_agent_command_line(int argc, char** argv);

}  // namespace coord
