// Finds files by globs and under folders.
#pragma once

#include "common/base/glob.h"
#include "common/os/files.h"

namespace coord {

// The files, folders and broken links that `glob` matches from `base`, sorted, and relative to
// `base` where they are under it. `**` follows no link to a folder.
Strings find_paths(const fs::path& base, const PathGlob& glob);

// Every regular file under `folder`, relative to it and sorted. Follows no link to a folder.
Strings files_under(const fs::path& folder);

// True under a .coord folder, whose files are never tests or logs to collect.
bool is_coord_state(std::string_view path);

}  // namespace coord
