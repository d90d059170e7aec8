#include "coordinator/cli/requeue.h"

#include <algorithm>

#include "common/base/json_fields.h"
#include "coordinator/state/tally.h"
#include "coordinator/store/journal.h"
#include "coordinator/store/layout.h"
#include "coordinator/workspace/secrets.h"

namespace coord {
namespace {

bool broke_off(const State& state) {
  if (!state.ended) return true;
  if (state.stopping) return state.stopping->cause != StopCause::MaxFailures;
  return std::ranges::any_of(state.nodes, [](const Node& node) { return node.lost.has_value(); }) &&
         std::ranges::any_of(state.shards, [](const Shard& shard) {
           return is_reported(shard) && outcome_of(shard) == Outcome::NotRun;
         });
}

// All that decides what is tested and how it is judged, but not where or when.
std::string question_of(const RunStarted& run) {
  const Request& all = run.request;
  const Request selection{.commit = all.commit,
                          .vars = all.vars,
                          .suites = all.suites,
                          .tags = all.tags,
                          .only = all.only,
                          .failed = all.failed,
                          .changed = all.changed,
                          .skip_tags = all.skip_tags,
                          .cases = all.cases,
                          .args = all.args};
  RunOptions options = run.options;
  options.deadline.reset();
  return fmt::format("{} {} {} {}", run.rules.manifest_hash, to_json_text(selection),
                     to_json_text(options), run.rules.root);
}

}  // namespace

Result<bool> continues_run_in(const fs::path& folder, const RunStarted& wanted) {
  if (!is_journal(folder / kJournalFile)) return false;
  auto state = replay_journal(folder / kJournalFile);
  COORD_TRY(state);
  if (!broke_off(*state)) return false;
  Secrets::at_hand(state->run.rules.nodes).restore_in(state->run);
  if (question_of(state->run) == question_of(wanted)) return true;
  return fail(
      "the run that broke off in {} had another commit, manifest or flags\n  hint: `coord resume` "
      "finishes that run; without --resume, a new run replaces it",
      quote(folder.native()));
}

}  // namespace coord
