#include "coordinator/cli/commit_runner.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "coordinator/bisect/commit_copy.h"
#include "coordinator/cli/commands.h"
#include "coordinator/metrics/measures.h"
#include "coordinator/state/tally.h"
#include "coordinator/state/verdict.h"
#include "coordinator/store/journal.h"

namespace coord {
namespace {

constexpr const char* kTrialOutput = "output.txt";
constexpr const char* kTrialRun = "run";

// The first thing that went wrong, since that kept the rest from running.
std::string obstacle_in(const State& state) {
  for (const Shard& shard : state.shards) {
    if (is_reported(shard) && is_failure(outcome_of(shard)))
      return fmt::format("{} failed", shard.spec.id);
  }
  for (const Node& node : state.nodes) {
    if (node.lost && node.lost->starts_with("`setup`")) return "`setup` failed";
  }
  for (const Shard& shard : state.shards) {
    if (is_reported(shard) && outcome_of(shard) == Outcome::NotRun && shard.verdict)
      return shard.verdict->reason;
  }
  return "the test doesn't exist at this commit";
}

}  // namespace

CommitRunner::CommitRunner(RunStarted run, BisectTarget target, NodeOptions nodes, fs::path top,
                           TempFolder scratch)
    : run_(std::move(run)),
      target_(std::move(target)),
      nodes_(std::move(nodes)),
      top_(std::move(top)),
      scratch_(std::move(scratch)),
      copy_(scratch_.path() / "copy" / top_.filename()),
      manifest_((fs::path(run_.request.folder) / run_.manifest).lexically_normal()),
      signals_({SIGINT, SIGTERM, SIGHUP, SIGCHLD}) {}

fs::path CommitRunner::in_copy(const fs::path& path) const {
  return lies_under(path, top_) ? copy_ / path.lexically_relative(top_) : path;
}

Result<> CommitRunner::check_out(const std::string& commit) {
  if (checked_out_ == commit) return {};
  checked_out_.clear();
  COORD_TRY(check_out_copy(top_, copy_, commit));
  // A commit that has no manifest gets the run's.
  if (const fs::path own = in_copy(manifest_); !path_exists(own)) {
    const auto text = read_file(manifest_, manifest::kMaxManifestBytes);
    COORD_TRY(text);
    COORD_TRY(replace_file(own, *text));
  }
  checked_out_ = commit;
  return {};
}

RunCommand CommitRunner::command() const {
  RunCommand command{.nodes = nodes_,
                     .run = {.metrics = run_.options.metrics},
                     .wait = run_.request.wait,
                     .out = scratch_.path() / kTrialRun,
                     .history = scratch_.path() / "history.db"};
  command.run.metrics.save_baseline.clear();
  command.what.manifest = in_copy(manifest_);
  for (const auto& [name, value] : run_.request.vars)
    command.what.plan.vars[name] = value.starts_with('/') ? in_copy(value).native() : value;
  Selection& selection = command.what.plan.selection;
  selection.suites = {target_.suite};
  selection.only = {target_.shard};
  selection.args = run_.request.args;
  if (!target_.case_id.empty() && !runs_whole_shard_) selection.cases = {target_.case_id};
  return command;
}

Result<> CommitRunner::run_in_child() {
  remove_tree(scratch_.path() / kTrialRun);
  const auto output = open_file(scratch_.path() / kTrialOutput, O_WRONLY | O_CREAT | O_TRUNC);
  COORD_TRY(output);
  std::fflush(nullptr);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return fail("can't start a run: {}", system_error_text());
  if (child == 0) {
    // So that not even SIGKILL leaves a test running.
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent) _exit(1);
    dup2(output->get(), STDOUT_FILENO);
    dup2(output->get(), STDERR_FILENO);
    unsetenv("GITHUB_STEP_SUMMARY");
    const int code = execute(command());
    std::fflush(nullptr);
    _exit(code);
  }
  while (waitpid(child, nullptr, WNOHANG) == 0) {
    pollfd readable{signals_.fd(), POLLIN, 0};
    poll(&readable, 1, -1);
    while (const std::optional<int> number = signals_.next()) {
      if (*number != SIGCHLD) kill(child, signal_ = *number);
    }
  }
  return {};
}

Result<Probe> CommitRunner::probe(const std::string& commit) {
  const Result<> ready = check_out(commit);
  while (const std::optional<int> number = signals_.next()) {
    if (*number != SIGCHLD) signal_ = *number;
  }
  if (signal_ != 0) return fail("interrupted");
  if (!ready) return Probe{ready.error().message};

  const RunCommand run = command();
  const auto planner = Planner::load(run.what.manifest, run.what.plan);
  if (!planner) return Probe{"the manifest is invalid at this commit: " + planner.error().message};
  std::error_code error;
  if (!lies_under(planner->rules().root, fs::canonical(copy_, error))) {
    return fail(
        "the manifest's root is {} at every commit, so other commits can't be tested\n  hint: keep "
        "the manifest in the "
        "repository, with a relative `root`",
        quote(planner->rules().root));
  }
  COORD_TRY(run_in_child());
  if (signal_ != 0) return fail("interrupted");
  return read_result();
}

Probe CommitRunner::read_result() {
  const auto state = replay_journal(scratch_.path() / kTrialRun / kJournalFile);
  if (!state) return {"the run could not start at this commit"};
  has_simulated_gpus_ |= state->simulates_gpus();
  const auto shard = std::ranges::find_if(state->shards, [&](const Shard& one) {
    return one.spec.role == Role::Test && one.spec.id == target_.shard;
  });
  if (shard == state->shards.end() || outcome_of(*shard) == Outcome::NotRun)
    return {obstacle_in(*state)};
  if (outcome_of(*shard) == Outcome::Skipped) return {"the test is skipped at this commit"};

  if (!target_.metric.empty()) {
    const std::map<std::string, Spread> values = spreads_of(*shard);
    if (!values.contains(target_.metric)) return {"the test reports no value for the metric"};
    return {.value = values.at(target_.metric).median};
  }
  const bool has_cause =
      target_.cause == 0 || std::ranges::any_of(shard->attributions, [&](const auto& one) {
        return one.second.cause == target_.cause;
      });
  if (target_.case_id.empty()) return {.failed = has_cause && is_failure(outcome_of(*shard))};
  const std::vector<Case> cases = final_cases(*shard);
  const auto one = std::ranges::find(cases, target_.case_id, &Case::id);
  if (one == cases.end() || one->outcome == CaseOutcome::NotRun) return {obstacle_in(*state)};
  if (one->outcome == CaseOutcome::Skipped) return {"the test is skipped at this commit"};
  return {.failed = has_cause && one->outcome == CaseOutcome::Failed};
}

std::string CommitRunner::last_output() const {
  return printable(read_tail(scratch_.path() / kTrialOutput, 40, 8 << 10).value_or(""));
}

}  // namespace coord
