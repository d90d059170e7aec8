// The commands that work on a run which has begun: resume, status and drain.
#include <poll.h>
#include <unistd.h>

#include "common/os/host.h"
#include "coordinator/cli/commands.h"
#include "coordinator/cli/foreign_files.h"
#include "coordinator/console/progress_text.h"
#include "coordinator/nodes/allocation.h"
#include "coordinator/report/result_files.h"
#include "coordinator/run/test_run.h"
#include "coordinator/store/journal.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

PlanOptions plan_options_of(const Request& request) {
  PlanOptions options{.vars = request.vars,
                      .selection = {request.suites, request.tags, request.only}};
  if (request.failed)
    options.selection.failed.emplace(request.failed->begin(), request.failed->end());
  options.selection.changed = request.changed;
  options.selection.edited = request.edited;
  options.selection.skip_tags = request.skip_tags;
  options.selection.cases = request.cases;
  options.selection.args = request.args;
  return options;
}

Result<Planner> plan_again(const RunStarted& run) {
  if (run.options.merged_slices > 0)
    return fail("this run was merged from slices\n  hint: resume a slice, and merge them again");
  if (run.request.folder.empty())
    return fail(
        "this run was made by a version of coord that had no `resume`\n  hint: `coord run "
        "--failed-in` runs the shards that did not pass");
  const fs::path manifest = fs::path(run.request.folder) / run.manifest;
  // Load from the run's folder, so that messages name the same paths and no warning is repeated.
  std::error_code error;
  const fs::path here = fs::current_path(error);
  fs::current_path(run.request.folder, error);
  auto planner =
      Planner::load(error ? manifest : fs::path(run.manifest), plan_options_of(run.request));
  fs::current_path(here, error);
  if (!planner)
    return fail("the run's manifest can't be read any more:\n{}", trim(planner.error().message));
  if (planner->rules().manifest_hash != run.rules.manifest_hash ||
      planner->rules().root != run.rules.root) {
    return fail(
        "the manifest {} has changed since the run began\n  hint: undo the change, or begin a new "
        "run; --failed-in runs only what did not pass",
        quote(manifest.native()));
  }
  if (const std::string commit = commit_of(run.rules.root);
      commit != run.request.commit && !run.request.commit.empty()) {
    return fail(
        "the run tested commit {}, but the root is now at {}\n  hint: check that commit out, or "
        "begin a new run",
        run.request.commit, commit.empty() ? "none" : commit);
  }
  return planner;
}

// How long the tests of the old run may still hold their GPUs. Agents that were coord's children
// can be watched as they end. For any other agent, the node timeout must pass.
Duration time_for_old_tests(const State& state) {
  const Duration full = state.run.request.node_timeout + kCancelGrace;
  const Duration deadline = monotonic_now() + std::min<Duration>(full, kGrace);
  for (const Node& node : state.nodes) {
    if (node.local_pid == 0 || node.info.host != host_identity()) return full;
    const auto lives = [&] {
      const std::string proc = fmt::format("/proc/{}", node.local_pid);
      return status_field(proc, "Name") == "coord-agent" &&
             !status_field(proc, "State").starts_with('Z');
    };
    while (lives()) {
      if (monotonic_now() > deadline) return full;
      poll(nullptr, 0, 10);
    }
  }
  return kCancelGrace;
}

Result<int> resume_run(const ResumeCommand& given) {
  auto directory = RunDirectory::reopen(find_run(given.run));
  COORD_TRY(directory);
  const fs::path journal = directory->path() / kJournalFile;
  const auto damage = given.drop_damaged ? find_damage(journal) : std::nullopt;
  auto state = replay_journal(journal, damage);
  COORD_TRY(state);
  Secrets::at_hand(state->run.rules.nodes).restore_in(state->run);
  auto planned = plan_again(state->run);
  COORD_TRY(planned);
  const auto planner = std::make_shared<Planner>(std::move(*planned));
  COORD_TRY(refuse_foreign_outputs(*planner));
  Batch first = planner->start();
  if (damage) {
    first.problems.push_back(
        {.text =
             fmt::format("the journal was damaged, and has lost {} from line {} on; {} has them",
                         count_of(damage->lines_lost, "line"), damage->line, kDamagedJournalFile)});
  }
  if (state->edits && edits_of(state->run.rules).value_or(*state->edits) != *state->edits) {
    if (!given.allow_changes) {
      return fail(
          "tracked files were edited since the run began, so its results would mix two versions\n  "
          "hint: undo the edits, or begin a new run; if the tests made them, give --allow-changes");
    }
    first.problems.push_back({.text = "tracked files were edited before the run was resumed"});
  }

  const Request& request = state->run.request;
  RunCommand command{.run = state->run.options, .wait = given.wait.value_or(request.wait)};
  command.what.plan.vars = request.vars;
  auto nodes = given.nodes ? *given.nodes : nodes_to_resume_on(request, given.where_flags);
  COORD_TRY(nodes);
  if (!given.nodes && nodes->slurm && nodes->slurm_args.empty() && !nodes->simulate &&
      !Allocation::surrounds_us() && !contains(given.where_flags, "--slurm")) {
    return fail(
        "the run doesn't say what to ask Slurm for\n  hint: resume it inside an allocation, or "
        "give "
        "--slurm-args; --slurm alone takes Slurm's defaults");
  }
  command.nodes = std::move(*nodes);
  auto parts = EventLoop::prepare(command.settings(), planner, [&]() -> Result<RunDirectory> {
    COORD_TRY(directory->prepare_to_resume(damage));
    return std::move(*directory);
  });
  COORD_TRY(parts);
  COORD_TRY(remove_old_outputs(planner->rules()));
  const Duration hold = time_for_old_tests(*state);
  return TestRun(Coordinator(std::move(*state), command.nodes.node_timeout, hold,
                             damage ? damage->failures : std::vector<ShardEnded>{}),
                 std::move(*parts))
      .run(std::move(first));
}

int print_or_refuse(const Result<std::string>& text) {
  if (!text) return refuse(text.error());
  (void)write_all(STDOUT_FILENO, *text);
  return 0;
}

}  // namespace

int execute(const ResumeCommand& command) {
  const Result<int> code = resume_run(command);
  return code ? *code : refuse(code.error());
}

int execute(const StatusCommand& command) {
  const fs::path run = find_run(command.run);
  if (const auto answer = ask_live_run(run, "status")) return print_or_refuse(*answer);
  const auto state = check_is_run(run).and_then([&] { return replay_journal(run / kJournalFile); });
  if (!state) return refuse(state.error());
  std::string text = status_text(*state, state->now, std::nullopt);
  if (const std::string host = other_host_of(run); !state->ended) {
    text += host.empty() ? fmt::format(
                               "The run's coordinator doesn't answer. If it has ended, `coord "
                               "resume {}` finishes the run.\n",
                               one_line(shell_word(run.native())))
                         : fmt::format(
                               "The run's coordinator was on {}; run `coord status` there to see "
                               "why shards wait.\n",
                               one_line(host));
  }
  return print_or_refuse(text);
}

int execute(const DrainCommand& command) {
  const fs::path run = find_run(command.run);
  if (const auto is_run = check_is_run(run); !is_run) return refuse(is_run.error());
  if (const auto answer = ask_live_run(run, "drain " + command.place))
    return print_or_refuse(*answer);
  const std::string host = other_host_of(run);
  return print_or_refuse(fail("the run in {} is not live {}", quote(run.native()),
                              host.empty() ? "any more, or is another user's"
                                           : "here\n  hint: its coordinator was on " + host));
}

}  // namespace coord
