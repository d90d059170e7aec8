#include "agent/workspace/artifacts.h"

#include <algorithm>

#include "common/os/find.h"

namespace coord {
namespace {

// A file from outside the attempt's folder keeps its whole path as its name.
std::string name_in_out(const std::string& path) { return fs::path(path).relative_path(); }

}  // namespace

Snapshot take_snapshot(const fs::path& cwd, const LogRules& rules) {
  Snapshot snapshot;
  const auto add = [&](const fs::path& path) {
    std::error_code error;
    snapshot[path] = {fs::file_size(cwd / path, error), fs::last_write_time(cwd / path, error)};
  };
  for (const PathGlob& glob : compile_globs(rules.collect)) {
    for (const std::string& path : find_paths(cwd, glob)) {
      if (is_file(cwd / path)) add(path);
      for (const std::string& inside : files_under(cwd / path)) add(fs::path(path) / inside);
    }
  }
  std::erase_if(snapshot, [](const auto& entry) { return is_coord_state(entry.first); });
  return snapshot;
}

std::vector<Artifact> find_artifacts(const fs::path& cwd, const fs::path& out,
                                     const LogRules& rules, const Snapshot& before) {
  std::map<std::string, fs::path> files;
  for (const std::string& name : files_under(out)) files.emplace(name, out / name);
  for (const auto& [path, stamp] : take_snapshot(cwd, rules)) {
    const auto earlier = before.find(path);
    if (earlier != before.end() && earlier->second == stamp) continue;
    // Where $COORD_OUT has a file or folder of that name, the collected file goes in `collected`.
    const fs::path name = name_in_out(path);
    const bool taken = path_exists(out / name) || is_file(out / *name.begin());
    files.emplace(taken ? "collected" / name : name, cwd / path);
  }
  const std::vector<PathGlob> dropped = compile_globs(rules.drop);
  std::vector<Artifact> artifacts;
  for (const auto& file : files) {
    const auto covers = [&](const PathGlob& glob) { return glob.covers(file.first); };
    std::error_code error;
    const std::uintmax_t size = fs::file_size(file.second, error);
    if (!error && std::none_of(dropped.begin(), dropped.end(), covers))
      artifacts.push_back({file.second, file.first, size});
  }
  std::stable_sort(artifacts.begin(), artifacts.end(),
                   [](const Artifact& a, const Artifact& b) { return a.size < b.size; });
  return artifacts;
}

}  // namespace coord
