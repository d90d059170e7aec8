#include "coordinator/workspace/git.h"

#include "common/os/process.h"

namespace coord {

Result<std::string> run_git(const fs::path& folder, const Strings& arguments) {
  Strings argv{"git", "-C", folder};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  const auto run = capture({.argv = argv}, std::chrono::minutes(5));
  COORD_TRY(run);
  if (run->succeeded()) return run->out;
  return fail("{}", run->err.empty() ? "git " + arguments.front() + " found nothing"
                                     : one_line(trim(run->err)));
}

Strings git_names(std::string_view output) {
  Strings names;
  for (const std::string_view name : split(output, '\0')) {
    if (!name.empty()) names.emplace_back(name);
  }
  return names;
}

bool is_in_work_tree(const fs::path& folder) {
  return path_exists(folder / ".git") ||
         (folder.has_relative_path() && is_in_work_tree(folder.parent_path()));
}

std::string commit_of(const fs::path& folder) {
  if (!is_in_work_tree(folder)) return {};
  return std::string(
      trim(run_git(folder, {"rev-parse", "--verify", "--quiet", "HEAD"}).value_or("")));
}

}  // namespace coord
