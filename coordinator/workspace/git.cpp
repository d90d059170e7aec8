#include "coordinator/workspace/git.h"

#include "common/base/hash.h"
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

Result<std::string> edits_of(const RunRules& rules) {
  // Unlike `git diff`, this takes no lock and heeds no settings.
  Strings arguments{"diff-index",       "--patch", "--full-index", "--ignore-submodules=untracked",
                    "--submodule=diff", "HEAD",    "--",           "."};
  const auto leave_out = [&](const std::string& output) {
    const std::string path = relative_if_under(output, rules.root);
    if (!output.empty() && !path.starts_with('/')) arguments.push_back(":(exclude,literal)" + path);
  };
  std::apply([&](const auto&... outputs) { (leave_out(outputs), ...); }, rules.outputs.fields());
  return run_git(rules.root, arguments).map([](const std::string& diff) {
    return diff.empty() ? std::string() : short_hash(diff, 32);
  });
}

}  // namespace coord
