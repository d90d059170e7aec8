#include "coordinator/bisect/commit_copy.h"

#include <map>

#include "coordinator/workspace/git.h"

namespace coord {

Result<CommitRange> CommitRange::between(const fs::path& top, const std::string& good,
                                         const std::string& bad) {
  constexpr std::size_t kMostCommits = 10'000;
  if (good == bad) {
    return fail(
        "the good and the bad commit are the same, {}\n  hint: if a test has both passed and "
        "failed there, it is flaky, or an uncommitted edit has broken it",
        abbreviated(bad));
  }
  if (!run_git(top, {"merge-base", "--is-ancestor", good, bad})) {
    return fail(
        "the good commit {} is not an ancestor of the bad one, {}\n  hint: give --good an "
        "earlier commit; in a shallow clone, `git fetch --unshallow` brings those",
        abbreviated(good), abbreviated(bad));
  }
  const auto lines =
      git_lines(top, {"rev-list", "--topo-order", "--reverse", "--parents", bad, "^" + good, "--"});
  COORD_TRY(lines);
  if (lines->size() > kMostCommits)
    return fail(
        "over {} commits lie between the good and the bad commit\n  hint: give --good a later one",
        kMostCommits);

  CommitRange range{{good}, {{}}};
  std::map<std::string_view, std::size_t> places;
  for (const std::string& line : *lines) {
    const std::vector<std::string_view> hashes = split(line, ' ');
    std::vector<std::size_t>& parents = range.parents.emplace_back();
    for (std::size_t i = 1; i < hashes.size(); ++i) {
      if (places.contains(hashes[i])) parents.push_back(places.at(hashes[i]));
    }
    places.emplace(hashes.front(), range.commits.size());
    range.commits.emplace_back(hashes.front());
  }
  return range;
}

Result<> check_out_copy(const fs::path& top, const fs::path& copy, const std::string& commit) {
  // What one commit built must not pass for the next one's.
  remove_tree(copy);
  COORD_TRY(run_git(top, {"clone", "--quiet", "--shared", "--no-checkout", "--", top, copy}));
  COORD_TRY(
      run_git(copy, {"-c", "core.hooksPath=/dev/null", "checkout", "--quiet", "--detach", commit}));
  const auto entries = run_git(copy, {"ls-files", "--stage", "-z"});
  COORD_TRY(entries);
  for (const std::string& entry : git_names(*entries)) {
    if (!entry.starts_with("160000 ")) continue;
    const fs::path name = entry.substr(entry.find('\t') + 1);
    if (path_exists(top / name / ".git"))
      COORD_TRY(check_out_copy(top / name, copy / name, std::string(split(entry, ' ')[1])));
  }
  return {};
}

std::string describe_commit(const fs::path& top, const std::string& commit) {
  const auto subject =
      git_line(top, {"log", "-1", "--no-show-signature", "--format=%s", commit, "--"});
  return fmt::format("{} ({})", abbreviated(commit), one_line(shorten(subject.value_or(""), 100)));
}

}  // namespace coord
