#pragma once

#include <string>

#include "common/base/result.h"

namespace coord {

// The agent's files as a .tar.gz, with the shared libraries that it needs but for the C library.
// Blocks.
Result<std::string> pack_agent();

}  // namespace coord
