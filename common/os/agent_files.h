// The files beside the running program that make up an agent.
#pragma once

#include <vector>

#include "common/os/files.h"

namespace coord {

// Has coord-agent print `agent_identity`.
inline constexpr std::string_view kIdentityArgument = "--identity";
// In a node's cached copy of the agent. It is locked while an agent runs from there.
inline constexpr std::string_view kInUseFile = "in-use";

// Its programs and scripts, sorted, and relative to `program_folder`.
std::vector<fs::path> agent_files();

// A hash of their names and contents: two builds of one version differ in it.
Result<std::string> agent_identity();

}  // namespace coord
