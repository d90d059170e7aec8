// Running a script in the user's terminal.
#pragma once

#include <vector>

#include "common/os/process.h"

namespace coord {

// Free at this moment, and below the ephemeral range.
std::vector<int> free_ports(std::size_t count);

// Returns its exit code, once all that it left running has been ended. Ctrl-C is the script's.
Result<int> run_on_terminal(const std::string& script, Environment env);

}  // namespace coord
