#include "coordinator/workspace/ancestry.h"

#include <algorithm>

#include "coordinator/workspace/git.h"

namespace coord {
namespace {

constexpr const char* kMostCommits = "--max-count=20000";

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return {};
}

// Of a pull request on GitHub, GitLab or Jenkins.
std::string target_branch() {
  return first_variable(
      {"GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CHANGE_TARGET"});
}

bool is_shallow(const fs::path& root) {
  return git_line(root, {"rev-parse", "--is-shallow-repository"}) == "true";
}

std::string without_remote(std::string_view ref) {
  for (const std::string_view prefix : {"refs/heads/", "refs/remotes/", "origin/", "upstream/"}) {
    if (ref.starts_with(prefix)) ref.remove_prefix(prefix.size());
  }
  return std::string(ref);
}

Strings default_branches(const fs::path& root, const Strings& refs, bool is_whole_clone) {
  for (const std::string& name : {target_branch(), first_variable({"CI_DEFAULT_BRANCH"})}) {
    if (!name.empty()) return {name};
  }
  // In a shallow clone, this says only which branch was cloned.
  if (is_whole_clone && contains(refs, "refs/remotes/origin/HEAD")) {
    if (const auto ref = git_line(root, {"symbolic-ref", "-q", "refs/remotes/origin/HEAD"}))
      return {without_remote(*ref)};
  }
  for (const std::string name : {"main", "master", "trunk", "develop"}) {
    if (contains(refs, "refs/heads/" + name) || contains(refs, "refs/remotes/origin/" + name))
      return {name};
  }
  // A lone branch that was fetched may be any.
  if (is_whole_clone && refs.size() == 1 && refs[0].starts_with("refs/heads/") &&
      !find_commit(root, "FETCH_HEAD"))
    return {without_remote(refs[0])};
  return {"main", "master"};
}

Strings parents_of(const fs::path& root, const std::string& commit) {
  Strings parents;
  const std::string object = run_git(root, {"cat-file", "commit", commit}).value_or("");
  for (const std::string_view line : split(object, '\n')) {
    if (line.empty()) break;
    if (line.starts_with("parent ")) parents.emplace_back(line.substr(7));
  }
  return parents;
}

Strings commits_of(const fs::path& root, Strings arguments) {
  arguments.insert(arguments.begin(), {"rev-list", kMostCommits});
  arguments.emplace_back("--");
  return git_lines(root, arguments).value_or(Strings{});
}

// `tips` are the base's commits, here and at the remote. Either may be ahead.
void find_fork(const fs::path& root, const Strings& tips, Ancestry& found) {
  Strings arguments{"merge-base", "--", found.head};
  arguments.insert(arguments.end(), tips.begin(), tips.end());
  if (!tips.empty()) found.fork = git_line(root, arguments).value_or(found.fork);
  // The clone is then the other repository's, whose branch of that name is the change itself.
  if (found.fork == found.head && found.branch.starts_with("fork:")) found.fork.clear();
  // GitHub tests a pull request's merge into the base.
  if (found.fork.empty() && first_variable({"GITHUB_REF"}).ends_with("/merge")) {
    if (const Strings parents = parents_of(root, found.head); parents.size() == 2)
      found.fork = parents.front();
  }
  if (found.fork.empty() && contains(found.base_branches, found.branch)) found.fork = found.head;
  if (found.fork.empty()) return;

  found.fork_time = commit_time(root, found.fork);
  if (!tips.empty()) {
    arguments = {"--topo-order", "^" + found.fork};
    arguments.insert(arguments.end(), tips.begin(), tips.end());
    found.base_line = commits_of(root, arguments);
  }
  // Without a far end, git would sort all of a large repository's commits.
  arguments = {"--topo-order", "--ignore-missing", found.fork, fmt::format("^{}~5000", found.fork)};
  if (found.is_base_a_commit) arguments.emplace_back("--first-parent");
  Strings older = commits_of(root, arguments);
  if (older.empty()) older = {found.fork};
  found.base_line.insert(found.base_line.end(), older.begin(), older.end());
}

void find_own_commits(const fs::path& root, Ancestry& found) {
  constexpr std::size_t kMostCutOff = 8;
  Strings range{found.head};
  if (found.fork_time) range.push_back("^" + found.fork);
  found.own_commits = commits_of(root, range);
  if (found.is_whole) return;
  range.emplace_back("--max-parents=0");
  Strings cut_off = commits_of(root, range);
  cut_off.resize(std::min(cut_off.size(), kMostCutOff));
  for (const std::string& commit : cut_off) {
    for (std::string& parent : parents_of(root, commit))
      found.own_commits.push_back(std::move(parent));
  }
}

}  // namespace

std::string branch_of(const fs::path& root) {
  std::string branch =
      is_in_work_tree(root) ? git_line(root, {"branch", "--show-current"}).value_or("") : "";
  if (branch.empty()) {
    branch =
        first_variable({"GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "BRANCH_NAME"});
  }
  // A pull request from another repository may have the name of one of this one's branches.
  const Strings taken{target_branch(), first_variable({"CI_DEFAULT_BRANCH"}), "main", "master"};
  return !branch.empty() && !target_branch().empty() && contains(taken, branch) ? "fork:" + branch
                                                                                : branch;
}

Ancestry ancestry_of(const fs::path& root, const std::string& head, const std::string& branch,
                     const std::string& base) {
  Ancestry found{.head = head, .branch = branch};
  if (head.empty()) {
    found.base_branches =
        base.empty() ? default_branches(root, {}, false) : Strings{without_remote(base)};
    found.is_on_base = contains(found.base_branches, branch) || (branch.empty() && base.empty());
    return found;
  }

  const bool is_whole_clone = !is_shallow(root);
  const Strings refs =
      git_lines(root, {"for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"})
          .value_or(Strings{});
  std::optional<std::string> given = base.empty() ? std::nullopt : find_commit(root, base);
  // A shallow clone may lack it, and the history still have its run.
  if (!given && base.size() == head.size() &&
      base.find_first_not_of("0123456789abcdef") == std::string::npos)
    given = found.fork = base;
  const auto is_base = [&](const std::string& ref) {
    return without_remote(ref) == without_remote(base);
  };
  const bool names_branch = !base.empty() && (!given || std::ranges::any_of(refs, is_base));
  found.base_branches =
      names_branch ? Strings{without_remote(base)} : default_branches(root, refs, is_whole_clone);

  found.is_base_a_commit = given && !names_branch;

  Strings tips;
  for (const std::string& name : found.base_branches) {
    if (contains(refs, "refs/remotes/origin/" + name))
      tips.push_back("refs/remotes/origin/" + name);
    if (contains(refs, "refs/heads/" + name) && branch != "fork:" + name)
      tips.push_back("refs/heads/" + name);
  }
  find_fork(root, given ? Strings{*given} : tips, found);
  found.is_whole = is_whole_clone && !found.fork.empty();
  found.is_on_base = found.fork == head;
  if (!found.is_on_base) find_own_commits(root, found);
  return found;
}

Result<> check_base(const fs::path& root, const std::string& base) {
  if (commit_of(root).empty() || find_commit(root, base) || find_commit(root, "origin/" + base) ||
      is_shallow(root))
    return {};
  return fail("--base {} names no commit\n  hint: give a branch such as main, or fetch it first",
              quote(base));
}

std::optional<std::int64_t> commit_time(const fs::path& root, const std::string& commit) {
  const Strings arguments{"log", "-1", "--no-show-signature", "--format=%ct", commit, "--"};
  return parse_number<std::int64_t>(git_line(root, arguments).value_or(""));
}

}  // namespace coord
