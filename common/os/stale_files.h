#pragma once

#include <chrono>

#include "common/os/files.h"

namespace coord {

// Keeps a cache folder bounded.
void remove_files_older_than(const fs::path& folder, std::chrono::days age);

}  // namespace coord
