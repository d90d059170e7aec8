#include "coordinator/cli/load_plan.h"

#include <algorithm>

#include "coordinator/plan/edits.h"
#include "coordinator/slices/merged_run.h"
#include "coordinator/state/tally.h"
#include "coordinator/store/journal.h"
#include "coordinator/workspace/git.h"
#include "coordinator/workspace/secrets.h"

namespace coord {
namespace {

bool may_lack_shards(const State& state) {
  if (state.run.options.slice) return !state.finished_slice;
  return state.run.options.merged_slices > 0 &&
         (!state.ended || std::ranges::any_of(state.shards, [](const Shard& shard) {
           return shard.spec.id == kLackingSlicesId;
         }));
}

Result<std::set<std::string>> ids_to_run_again(const fs::path& run) {
  const auto state = replay_journal(run / kJournalFile);
  if (!state) {
    return fail("error: --failed-in: {}\n  hint: give it a run directory, such as .coord/last",
                state.error().message);
  }
  if (may_lack_shards(*state)) {
    return fail(
        "error: --failed-in: {} doesn't know all of its shards, since a slice is missing or "
        "unfinished\n  hint: run that slice again or resume it, and merge once more",
        one_line(run.native()));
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

// This machine's files, with those that have changed in a work tree as they were at a commit.
class DiskAtCommit final : public manifest::Disk {
 public:
  DiskAtCommit(fs::path top, std::string commit, const Strings& changed)
      : top_(std::move(top)),
        commit_(std::move(commit)),
        changed_(changed.begin(), changed.end()) {}

  [[nodiscard]] Type type_of(const fs::path& path) const override {
    if (!changed_name(path) || is_folder(path)) return now_.type_of(path);
    return read(path, manifest::kMaxManifestBytes) ? Type::File : Type::Missing;
  }
  [[nodiscard]] Result<std::string> read(const fs::path& path,
                                         std::size_t max_bytes) const override {
    const auto name = changed_name(path);
    if (!name) return now_.read(path, max_bytes);
    auto bytes = contents_at(top_, commit_, *name);
    if (bytes && bytes->size() > max_bytes) return fail("{} was too large", quote(*name));
    return bytes;
  }
  [[nodiscard]] fs::path resolve(const fs::path& path) const override { return now_.resolve(path); }
  [[nodiscard]] Strings find(const fs::path& base, const PathGlob& glob) const override {
    return now_.find(base, glob);
  }
  [[nodiscard]] Strings project_files(const fs::path& root) const override {
    return now_.project_files(root);
  }

 private:
  // Of the file, or of a link that leads to it. What a link held is no manifest.
  [[nodiscard]] std::optional<std::string> changed_name(const fs::path& path) const {
    for (const fs::path& form :
         {resolve(path.parent_path() / ".") / path.filename(), resolve(path)}) {
      if (std::string name = relative_if_under(form, top_); changed_.contains(name)) return name;
    }
    return std::nullopt;
  }

  const Disk& now_ = manifest::real_disk();
  fs::path top_;
  std::string commit_;
  std::set<std::string> changed_;
};

Result<> select_changed(WhatOptions& what, const fs::path& root) {
  const auto commit = merge_base(root, *what.changed_since);
  COORD_TRY(commit);
  // A manifest may lie above its root.
  const auto top = work_tree_of(root);
  COORD_TRY(top);
  const auto in_root = changed_files(root, *commit);
  COORD_TRY(in_root);
  const auto in_tree = *top == root ? in_root : changed_files(*top, *commit);
  COORD_TRY(in_tree);
  Selection& selection = what.plan.selection;
  selection.changed = *in_root;
  selection.edited =
      manifest::edited_suites(what.manifest, what.plan.vars, *in_root, manifest::real_disk(),
                              DiskAtCommit(*top, *commit, *in_tree));
  return {};
}

// Ids that come from a run may have aliases, and the planner knows only real names.
Result<> restore_ids(WhatOptions& what) {
  Selection& selection = what.plan.selection;
  const std::set<std::string> failed = selection.failed.value_or(std::set<std::string>{});
  if (std::none_of(selection.only.begin(), selection.only.end(), has_alias) &&
      std::none_of(failed.begin(), failed.end(), has_alias))
    return {};
  const auto planner = Planner::load(what.manifest, what.plan);
  COORD_TRY(planner);
  const Secrets secrets = Secrets::at_hand(planner->rules().nodes);
  for (std::string& glob : selection.only) glob = secrets.restored(glob);
  for (const std::string& id : failed) {
    selection.failed->erase(id);
    selection.failed->insert(secrets.restored(id));
  }
  return {};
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
  COORD_TRY(restore_ids(what));
  if (what.changed_since) {
    // Only the manifest knows the root.
    const auto unfiltered = Planner::load(what.manifest, what.plan);
    COORD_TRY(unfiltered);
    if (const auto selected = select_changed(what, unfiltered->rules().root); !selected) {
      return fail(
          "error: --changed-since {}: {}\n  hint: in a shallow clone, `git fetch --unshallow` "
          "brings the history",
          quote(*what.changed_since), selected.error().message);
    }
  }
  return Planner::load(what.manifest, what.plan);
}

}  // namespace coord
