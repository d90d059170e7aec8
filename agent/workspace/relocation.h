// Build outputs name the root in which they were built. A node that has a copy names its own.
#pragma once

#include "common/os/files.h"

namespace coord {

// Whether the program or library at `path` under `root` still looks for libraries under `origin`.
bool loads_from_origin(const fs::path& root, const fs::path& path, const std::string& origin);

// For a CMake file, a script, or the library paths of a program, which is at `path` under `root`.
// It fails for a program that can't be made to load the copy's libraries.
Result<> relocate_file(const fs::path& root, const fs::path& path, const std::string& origin);

}  // namespace coord
