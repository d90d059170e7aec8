#include "coordinator/history/lineage.h"

#include <algorithm>

namespace coord {
namespace {

using Runs = std::vector<LoggedRun>;

// A shallow clone knows a few commits by their hashes. A run at one of those is the base's own, or
// an earlier push that knew its fork.
std::string infer_fork(const Ancestry& ancestry, const Runs& base, const Runs& all) {
  for (auto run = base.rbegin(); run != base.rend(); ++run) {
    if (contains(ancestry.own_commits, run->commit)) return run->commit;
  }
  for (auto run = all.rbegin(); run != all.rend(); ++run) {
    if (!run->fork.empty() && run->branch == ancestry.branch &&
        contains(ancestry.own_commits, run->commit) &&
        std::ranges::count(base, run->fork, &LoggedRun::commit) > 0)
      return run->fork;
  }
  return {};
}

// A branch's run stays the branch's, also once its commit has been merged.
bool speaks_for_base(const Ancestry& ancestry, const LoggedRun& run, bool is_in_line) {
  if (run.is_dirty) return false;
  if (contains(ancestry.base_branches, run.branch))
    return is_in_line || !ancestry.is_whole || run.commit.empty();
  return is_in_line && (run.is_on_base || ancestry.is_base_a_commit);
}

}  // namespace

Lineage Lineage::of(const Ancestry& ancestry, const Runs& runs) {
  std::unordered_map<std::string_view, std::size_t> ages;
  for (const std::string& commit : ancestry.base_line) ages.emplace(commit, ages.size());
  Lineage lineage{.fork = ancestry.fork,
                  .base_name = ancestry.base_branches.empty() ? "" : ancestry.base_branches.front(),
                  .is_on_base = ancestry.is_on_base};

  Runs base;
  Runs nameless;
  for (const LoggedRun& run : runs) {
    if (run.commit.empty() && run.branch.empty()) {
      // A branch may have made them, so they say nothing against another.
      if (ancestry.is_on_base &&
          (ancestry.branch.empty() || contains(ancestry.base_branches, ancestry.branch)))
        nameless.push_back(run);
    } else if (speaks_for_base(ancestry, run, ages.contains(run.commit))) {
      base.push_back(run);
      if (contains(ancestry.base_branches, run.branch)) lineage.base_name = run.branch;
    } else if (run.branch == ancestry.branch &&
               (!ancestry.is_whole || run.commit == ancestry.head ||
                contains(ancestry.own_commits, run.commit))) {
      lineage.own.push_back(run);
    }
  }

  const auto age_of = [&](const LoggedRun& run) {
    const auto found = ages.find(run.commit);
    return found != ages.end() ? found->second : ages.size();
  };
  if (ancestry.is_whole) {
    std::ranges::stable_sort(base, std::greater(), age_of);
  } else {
    std::ranges::stable_sort(base, {}, &LoggedRun::commit_time);
  }

  if (lineage.fork.empty()) lineage.fork = infer_fork(ancestry, base, runs);
  const auto at_fork = std::find_if(base.rbegin(), base.rend(), [&](const LoggedRun& run) {
    return !run.commit.empty() && run.commit == lineage.fork;
  });
  const auto is_past_fork = [&](const LoggedRun& run) {
    if (ages.contains(run.commit) && ages.contains(lineage.fork))
      return age_of(run) < ages.at(lineage.fork);
    return ancestry.fork_time && run.commit_time > *ancestry.fork_time;
  };
  const auto cut =
      at_fork != base.rend() ? at_fork.base() : std::ranges::find_if(base, is_past_fork);
  lineage.before = std::move(nameless);
  lineage.before.insert(lineage.before.end(), base.begin(), cut);
  lineage.after.assign(cut, base.end());
  return lineage;
}

}  // namespace coord
