#pragma once

#include "common/base/glob.h"
#include "common/os/files.h"

namespace coord {

// The files and folders that `glob` matches from `base`, sorted, and relative to `base` where they
// are under it. `**` follows no link to a folder.
Strings find_paths(const fs::path& base, const PathGlob& glob);

// Every regular file under `folder`, relative to it and sorted. Follows no link to a folder.
Strings files_under(const fs::path& folder);

}  // namespace coord
