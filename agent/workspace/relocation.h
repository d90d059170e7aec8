// Build outputs name the root in which they were built. A node that has a copy names its own.
#pragma once

#include "common/os/files.h"

namespace coord {

// Replaces the folder `from` wherever it stands whole, or starts a path.
std::string with_root_replaced(std::string_view text, std::string_view from, std::string_view to);

// For a CMake file, a script, or the library path of a program, which is at `path` under `root`.
Result<> relocate_file(const fs::path& root, const fs::path& path, const std::string& origin);

}  // namespace coord
