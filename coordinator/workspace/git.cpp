#include "coordinator/workspace/git.h"

#include "common/base/hash.h"
#include "common/os/process.h"

namespace coord {
namespace {

// What the repository at `folder / name` held at the outer one's `base`. If it is new, or lacks
// that commit, the empty tree: all of its files then count as changed.
Result<std::string> base_of_submodule(const fs::path& folder, const std::string& name,
                                      const std::string& base) {
  auto commit = git_line(folder, {"rev-parse", "--verify", fmt::format("{}:./{}", base, name)});
  if (commit && run_git(folder / name, {"cat-file", "-e", *commit + "^{commit}"})) return commit;
  return git_line(folder / name, {"hash-object", "-t", "tree", "/dev/null"});
}

Result<Strings> files_changed_since(const fs::path& folder, const std::string& base) {
  const auto changed = run_git(folder, {"diff", "--name-only", "-z", "--no-renames", "--relative",
                                        "--ignore-submodules=none", base, "--"});
  COORD_TRY(changed);
  const auto untracked = run_git(folder, {"ls-files", "-z", "--others", "--exclude-standard"});
  COORD_TRY(untracked);
  Strings files;
  for (const std::string& name : git_names(*changed + *untracked)) {
    files.push_back(name);
    // git names only the folder of another repository, which no glob on its files would match.
    std::error_code error;
    if (!path_exists(folder / name / ".git") || fs::is_symlink(folder / name, error)) continue;
    const auto inner_base = base_of_submodule(folder, name, base);
    COORD_TRY(inner_base);
    const auto inner = files_changed_since(folder / name, *inner_base);
    COORD_TRY(inner);
    for (const std::string& file : *inner) files.push_back(fs::path(name) / file);
  }
  return files;
}

}  // namespace

Result<std::string> run_git(const fs::path& folder, const Strings& arguments) {
  Strings argv{"git", "-C", folder};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  const auto run = capture({.argv = argv}, std::chrono::minutes(5));
  COORD_TRY(run);
  if (run->succeeded()) return run->out;
  if (!run->err.empty()) return fail("{}", one_line(trim(run->err)));
  return fail(Error{.message = "git " + arguments.front() + " found nothing",
                    .code = Error::Code::FoundNothing});
}

Result<std::string> git_line(const fs::path& folder, const Strings& arguments) {
  return run_git(folder, arguments).map([](const std::string& out) {
    return std::string(trim(out));
  });
}

Result<Strings> git_lines(const fs::path& folder, const Strings& arguments) {
  return run_git(folder, arguments).map([](std::string out) {
    std::ranges::replace(out, '\n', '\0');
    return git_names(out);
  });
}

std::optional<std::string> find_commit(const fs::path& folder, const std::string& ref) {
  const auto commit =
      git_line(folder, {"rev-parse", "--verify", "--quiet", "--end-of-options", ref + "^{commit}"});
  return commit ? std::optional(*commit) : std::nullopt;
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
  return git_line(folder, {"rev-parse", "--verify", "--quiet", "HEAD"}).value_or("");
}

Result<std::string> merge_base(const fs::path& folder, const std::string& ref) {
  auto base = git_line(folder, {"merge-base", "--", ref, "HEAD"});
  if (!base && base.error().code == Error::Code::FoundNothing)
    return fail("no commit in common with HEAD");
  return base;
}

Result<Strings> changed_files(const fs::path& folder, const std::string& ref) {
  const auto base = merge_base(folder, ref);
  COORD_TRY(base);
  return files_changed_since(folder, *base);
}

Result<fs::path> work_tree_of(const fs::path& folder) {
  return git_line(folder, {"rev-parse", "--show-cdup"}).map([&](const std::string& way_up) {
    return (folder / way_up / "").lexically_normal().parent_path();
  });
}

Result<std::string> contents_at(const fs::path& folder, const std::string& commit,
                                const fs::path& file) {
  fs::path inner;
  for (const fs::path& name : file.parent_path()) {
    if (!path_exists(folder / (inner /= name) / ".git")) continue;
    const auto inner_commit = base_of_submodule(folder, inner, commit);
    COORD_TRY(inner_commit);
    return contents_at(folder / inner, *inner_commit, file.lexically_relative(inner));
  }
  return run_git(folder, {"cat-file", "blob", fmt::format("{}:./{}", commit, file.native())});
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
