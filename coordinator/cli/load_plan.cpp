#include "coordinator/cli/load_plan.h"

#include "common/os/process.h"
#include "coordinator/core/tally.h"
#include "coordinator/store/journal.h"

namespace coord {
namespace {

Result<std::set<std::string>> ids_to_run_again(const fs::path& run) {
  const auto state = replay_journal(run / kJournalFile);
  if (!state) {
    return fail("error: --failed-in: {}\n  hint: give it a run directory, such as .coord/last",
                state.error().message);
  }
  // A suite that was empty or short of its `min_passed` has no failed shard to show for it.
  std::set<std::string> ids;
  for (const Problem& problem : state->problems) {
    if (problem.kind != Problem::Kind::Warning && !problem.suite.empty()) ids.insert(problem.suite);
  }
  for (const Shard& shard : state->shards) {
    if (is_reported(shard) && !is_green(outcome_of(shard))) ids.insert(shard.spec.id);
  }
  if (ids.empty() && (!state->ended || state->ended->outcome != RunOutcome::Passed)) {
    return fail(
        "error: --failed-in: {} did not pass, yet has no shard to run again\n  hint: run without "
        "--failed-in",
        one_line(run.native()));
  }
  return ids;
}

Result<std::string> git(const std::string& root, const Strings& arguments) {
  Strings argv{"git", "-C", root};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  const auto run = capture({.argv = argv}, std::chrono::minutes(5));
  COORD_TRY(run);
  if (run->succeeded()) return run->out;
  return fail("{}", run->err.empty() ? "no commit in common with HEAD" : one_line(trim(run->err)));
}

// Since the point where HEAD left `ref`, with what is not yet committed.
Result<Strings> changed_files(const std::string& root, const std::string& ref) {
  const auto base = git(root, {"merge-base", "--", ref, "HEAD"});
  COORD_TRY(base);
  const auto changed = git(root, {"diff", "--name-only", "-z", "--no-renames", "--relative",
                                  std::string(trim(*base)), "--"});
  COORD_TRY(changed);
  const auto untracked = git(root, {"ls-files", "-z", "--others", "--exclude-standard"});
  COORD_TRY(untracked);
  const std::string names = *changed + *untracked;
  Strings files;
  for (const std::string_view name : split(names, '\0')) {
    if (!name.empty()) files.emplace_back(name);
  }
  return files;
}

}  // namespace

Result<Planner> load_plan(WhatOptions what) {
  if (what.failed_in) {
    auto ids = ids_to_run_again(*what.failed_in);
    COORD_TRY(ids);
    what.plan.selection.failed = std::move(*ids);
  }
  if (what.changed_since) {
    // Only the manifest knows the root.
    const auto unfiltered = Planner::load(what.manifest, what.plan);
    COORD_TRY(unfiltered);
    auto files = changed_files(unfiltered->rules().root, *what.changed_since);
    if (!files) {
      return fail(
          "error: --changed-since {}: {}\n  hint: in a shallow clone, `git fetch --unshallow` "
          "brings the history",
          quote(*what.changed_since), files.error().message);
    }
    what.plan.selection.changed = std::move(*files);
  }
  return Planner::load(what.manifest, std::move(what.plan));
}

}  // namespace coord
