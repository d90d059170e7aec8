#include "common/os/find.h"

#include <algorithm>
#include <set>
#include <span>

namespace coord {
namespace {

void walk(const fs::path& at, std::span<const std::string> glob, std::set<fs::path>& found) {
  if (glob.empty()) {
    std::error_code error;
    if (fs::exists(fs::symlink_status(at, error))) found.insert(at);
    return;
  }
  const std::string& part = glob.front();
  if (!has_wildcard(part)) return walk(at / part, glob.subspan(1), found);
  if (part == "**") walk(at, glob.subspan(1), found);
  std::error_code error;
  for (fs::directory_iterator entry(at, error), end; entry != end; entry.increment(error)) {
    if (!name_matches(part, entry->path().filename())) continue;
    if (part != "**") {
      walk(entry->path(), glob.subspan(1), found);
    } else if (fs::is_directory(entry->symlink_status(error))) {
      walk(entry->path(), glob, found);
    } else if (glob.size() == 1) {
      walk(entry->path(), {}, found);
    }
  }
}

}  // namespace

Strings find_paths(const fs::path& base, const PathGlob& glob) {
  std::set<fs::path> found;
  walk(base / glob.source(), {}, found);
  for (const Strings& alternative : glob.alternatives()) walk(base, alternative, found);
  std::set<std::string> paths;
  for (const fs::path& path : found) {
    std::string name = relative_if_under(path, base);
    if (name.size() > 1 && name.ends_with('/')) name.pop_back();
    paths.insert(std::move(name));
  }
  return {paths.begin(), paths.end()};
}

bool is_coord_state(std::string_view path) {
  return path.starts_with(".coord/") || contains(path, "/.coord/");
}

Strings files_under(const fs::path& folder) {
  Strings files;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (is_file(entry->path())) files.push_back(entry->path().lexically_relative(folder));
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace coord
