#include "coordinator/cli/load_plan.h"

#include "coordinator/core/tally.h"
#include "coordinator/store/journal.h"
#include "coordinator/workspace/git.h"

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

}  // namespace

Result<Planner> load_plan(WhatOptions& what) {
  if (!what.implied.empty()) {
    const auto manifest = write_implied_manifest(what.implied);
    if (!manifest) return fail("error: {}", manifest.error().message);
    what.manifest = *manifest;
  }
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
  return Planner::load(what.manifest, what.plan);
}

}  // namespace coord
