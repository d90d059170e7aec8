// `coord merge`: one run directory and one exit code from the slices of a run.
#include <unistd.h>

#include "common/base/hash.h"
#include "coordinator/cli/commands.h"
#include "coordinator/cli/flags.h"
#include "coordinator/console/console.h"
#include "coordinator/coverage/run_coverage.h"
#include "coordinator/history/history.h"
#include "coordinator/metrics/measures.h"
#include "coordinator/report/result_files.h"
#include "coordinator/slices/merged_run.h"
#include "coordinator/state/tally.h"
#include "coordinator/workspace/git.h"
#include "coordinator/workspace/secrets.h"

namespace coord {
namespace {

// This job may have its checkout in another folder than the slices had. Empty if there is none.
fs::path root_here(const RunStarted& slice) {
  std::error_code error;
  return fs::canonical(fs::path(slice.rules.root).lexically_relative(slice.request.folder), error);
}

// A slice that can't be read is a fault of the merged run, like one that is missing.
Result<SliceSet> open_slices(const MergeCommand& command) {
  std::error_code error;
  const fs::path out = fs::weakly_canonical(fs::absolute(command.out, error), error);
  std::vector<SliceRun> slices;
  std::vector<Problem> unread;
  for (const std::string& name : command.runs) {
    if (name.empty()) return fail("one of the RUN arguments is an empty string");
    if (is_file(name))
      return fail("{} is a file, not a run directory\n  hint: unpack archives first", quote(name));
    auto run = PastRun::open(name);
    const Result<> is_sound = run.and_then([](const PastRun& one) { return one.refuse_links(); });
    if (!is_sound) {
      unread.push_back({.kind = Problem::Kind::Incomplete, .text = is_sound.error().message});
      continue;
    }
    if (lies_under(out, run->folder) || lies_under(run->folder, out)) {
      return fail("--out {} overlaps the run {}\n  hint: give --out a folder of its own",
                  quote(command.out), quote(name));
    }
    if (!run->state.run.options.slice) {
      return fail("the run in {} is not a slice\n  hint: merge takes runs that had --slice K/N",
                  quote(name));
    }
    slices.push_back({run->folder, name, std::move(run->state), std::move(run->lock)});
  }
  if (slices.empty()) return fail("{}", unread.front().text);
  const fs::path root = root_here(slices.front().state.run);
  SliceSet set = sort_out_slices(std::move(slices), commit_of(root.empty() ? "." : root));
  set.faults.insert(set.faults.end(), unread.begin(), unread.end());
  return set;
}

// A run directory may come from anywhere, so nothing is written to a path that a slice names.
RunStarted start_of_whole(const SliceSet& set, const MergeCommand& command) {
  RunStarted start = set.slices.front().state.run;
  std::string names;
  for (const SliceRun& slice : set.slices) {
    names += slice.state.run.request.name;
    start.started_at = std::min(start.started_at, slice.state.run.started_at);
  }
  start.options.merged_slices = set.slices.front().slice().count;
  start.options.slice.reset();
  start.options.deadline.reset();
  start.options.metrics.save_baseline = command.metrics.save_baseline;
  start.rules.outputs = {};

  Request& request = start.request;
  // The same slices give the same name, so the history counts them once.
  request.name = short_hash(names, 16);
  std::error_code error;
  request.history.reset();
  if (command.history) request.history = fs::absolute(*command.history, error);
  const fs::path root = root_here(start);
  if (!root.empty() && !request.commit.empty() && commit_of(root) == request.commit) {
    start.rules.root = root;
    request.folder = fs::current_path(error);
  }
  return start;
}

std::vector<Problem> check_checkout(const RunStarted& run) {
  if (run.request.commit.empty()) {
    return {{.text =
                 "the slices ran outside a git checkout, so only their manifests and test files "
                 "were compared"}};
  }
  if (run.options.coverage.diff_base.empty() || commit_of(run.rules.root) == run.request.commit)
    return {};
  return {{.kind = Problem::Kind::Incomplete,
           .text = fmt::format("the coverage of changed lines needs commit {}\n  hint: merge in a "
                               "checkout of that commit",
                               one_line(abbreviated(run.request.commit)))}};
}

// Judges what no slice can judge alone, and ends the run.
Result<> conclude_merge(MergedRun& run, const SliceSet& set, const History& history) {
  const State& state = run.state();
  const auto add = [&](std::vector<Problem> problems) -> Result<> {
    for (Problem& problem : problems) COORD_TRY(run.add_problem(std::move(problem)));
    return {};
  };
  COORD_TRY(run.add_faults(set.faults));
  COORD_TRY(add(check_checkout(state.run)));
  if (state.base.empty() && history.base()) COORD_TRY(run.label_failures(*history.base()));
  if (const auto& finished = set.slices.front().state.finished_slice;
      finished && set.faults.empty()) {
    COORD_TRY(add(check_suites(state, finished->suites)));
    COORD_TRY(add(check_measures(state)));
  }
  Worker unused;
  RunCoverage coverage(run.folder(), unused, Secrets::at_hand(state.run.rules.nodes));
  coverage.take_slices(state, /*are_whole=*/set.faults.empty());
  RunCoverage::Conclusion conclusion = coverage.conclude(state);
  COORD_TRY(add(std::move(conclusion.problems)));
  return run.end(conclusion.summary);
}

int report_merge(const MergedRun& run, const SliceSet& set, const History& history) {
  const State& state = run.state();
  Console console(STDOUT_FILENO, run.folder(), /*quiet=*/false);
  const std::string& commit = state.run.request.commit;
  console.say(fmt::format("Merging {}{}\n", count_of(set.slices.size(), "slice"),
                          commit.empty() ? "" : " of commit " + one_line(abbreviated(commit))));
  for (const Problem& problem : state.problems) console.show(state, ProblemFound{problem});
  RunOutcome outcome = run_outcome(state);
  for (const Error& error : write_result_files(state, run.folder())) {
    console.say(fmt::format("error: {}\n", error.message));
    outcome = std::max(outcome, RunOutcome::Incomplete);
  }
  if (const Result<> kept = set.faults.empty() ? history.record(state) : Result<>(); !kept) {
    console.say(
        fmt::format("warning: the history was not updated: {}\n", one_line(kept.error().message)));
  }
  console.summarise(state, outcome);
  console.worker().drain(kLongestDuration);
  return exit_code(state, outcome, 0);
}

Result<int> merge_slices(const MergeCommand& command) {
  COORD_TRY(History::refuse_foreign(command.history));
  const auto set = open_slices(command);
  COORD_TRY(set);
  auto directory = RunDirectory::create_at(command.out);
  COORD_TRY(directory);
  RunStarted start = start_of_whole(*set, command);
  std::error_code error;
  directory->mark_as_last(fs::current_path(error));
  MergedRun run(std::move(*directory));
  COORD_TRY(run.gather(std::move(start), set->slices));
  const History history = History::load(run.state().run, /*may_repair=*/true);
  COORD_TRY(conclude_merge(run, *set, history));
  return report_merge(run, *set, history);
}

}  // namespace

void add_merge_flags(CLI::App& app, MergeCommand& command) {
  app.add_option("RUN", command.runs, "The run directory of each slice")->required()->type_name("");
  add_text(app, "--out", "DIR", command.out, "The run directory to make")->required();
  add_text(app, "--history", "FILE", command.history,
           "The history file that records the merged run (default: in the user's cache)");
  add_save_baseline_flag(app, command.metrics);
  set_examples(app, {"coord merge slices/* --out results"});
}

int execute(const MergeCommand& command) {
  const Result<int> code = merge_slices(command);
  return code ? *code : refuse(code.error());
}

}  // namespace coord
