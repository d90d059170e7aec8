#include "coordinator/cli/commands.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "common/base/hash.h"
#include "common/base/version.h"
#include "common/os/find.h"
#include "coordinator/cli/foreign_files.h"
#include "coordinator/cli/listing.h"
#include "coordinator/cli/load_plan.h"
#include "coordinator/cli/requeue.h"
#include "coordinator/console/plan_text.h"
#include "coordinator/core/dry_run.h"
#include "coordinator/report/result_files.h"
#include "coordinator/run/shard_search.h"
#include "coordinator/run/test_run.h"
#include "coordinator/slices/slicer.h"
#include "coordinator/state/tally.h"
#include "coordinator/store/journal.h"
#include "coordinator/workspace/ancestry.h"
#include "coordinator/workspace/git.h"

namespace coord {
namespace {

// Prints the manifest's mistakes, if it has any.
bool has_mistakes(const Batch& batch, const RunRules& rules) {
  const Style style = Style::for_fd(STDERR_FILENO);
  bool any = false;
  for (Problem problem : batch.problems) {
    if (problem.kind != Problem::Kind::Invalid) continue;
    Secrets::at_hand(rules.nodes).hide_in(problem);
    fmt::print(stderr, "{}", style.problem(problem));
    any = true;
  }
  return any;
}

struct StartedPlan {
  std::shared_ptr<Planner> planner;
  Batch first;
};

std::optional<StartedPlan> start_plan(WhatOptions& what) {
  auto planner = load_plan(what);
  if (!planner) {
    fmt::print(stderr, "{}\n", trim(planner.error().message));
    return std::nullopt;
  }
  StartedPlan plan{std::make_shared<Planner>(std::move(*planner))};
  plan.first = plan.planner->start();
  if (has_mistakes(plan.first, plan.planner->rules())) return std::nullopt;
  return plan;
}

// A run leaves this check to an agent, whose files may differ from this machine's.
std::set<std::string> stale_targets(const StartedPlan& plan) {
  std::set<std::string> stale;
  for (const ShardSpec& task : plan.first.shards) {
    for (const PathGlob& target : compile_globs(task.targets)) {
      if (!find_paths(plan.planner->rules().root, target).empty()) continue;
      stale.insert(fmt::format("{} of suite {} doesn't exist here", quote(target.source()),
                               quote(task.suite)));
    }
  }
  return stale;
}

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
  return text.data();
}

RunStarted describe_run(const RunCommand& command, const Planner& planner) {
  const PlanOptions& plan = command.what.plan;
  const char* default_nodes = std::getenv("COORD_NODES");
  std::error_code error;
  Request request{.name = random_token(),
                  .folder = fs::current_path(error),
                  .commit = commit_of(planner.rules().root),
                  .where_flags = command.where_flags,
                  .default_nodes = default_nodes != nullptr ? default_nodes : "",
                  .wait = command.wait,
                  .node_timeout = command.nodes.node_timeout,
                  .vars = plan.vars,
                  .suites = plan.selection.suites,
                  .tags = plan.selection.tags,
                  .only = plan.selection.only,
                  .changed = plan.selection.changed};
  request.edited = plan.selection.edited;
  request.skip_tags = plan.selection.skip_tags;
  request.cases = plan.selection.cases;
  request.args = plan.selection.args;
  request.has_implied_args = !command.what.implied.args.empty();
  request.branch = branch_of(planner.rules().root);
  request.base =
      command.base.value_or(command.what.changed_since.value_or(command.run.coverage.diff_base));
  if (command.history) request.history = fs::absolute(*command.history, error);
  if (const auto& failed = plan.selection.failed)
    request.failed.emplace(failed->begin(), failed->end());
  return {kJournalVersion,   std::string(version()), command.what.manifest,
          utc_now(),         planner.rules(),        command.run,
          std::move(request)};
}

Result<EventLoop::Parts> prepare(const RunCommand& command,
                                 const std::shared_ptr<Planner>& planner) {
  return EventLoop::prepare(command.settings(), planner, [&] {
    return command.out ? RunDirectory::create_at(*command.out)
                       : RunDirectory::create_default(planner->rules().root);
  });
}

struct Discovered : FoundShards {
  std::shared_ptr<Planner> planner;  // Null if there is nothing to show.
};

// A prediction also needs the history, and all of the nodes.
Discovered discover(RunCommand& command, bool predicts) {
  command.what.plan.runs_no_test = true;
  auto plan = start_plan(command.what);
  if (!plan) return {{kUsageExitCode}};
  const auto scratch = TempFolder::create_short();
  if (!scratch) return {{refuse(scratch.error())}};
  command.out = scratch->path();
  std::vector<NodeInfo> simulated = thin_out_simulation(command.nodes);
  auto parts = prepare(command, plan->planner);
  if (!parts) return {{refuse(parts.error())}};
  Coordinator core(describe_run(command, *plan->planner));
  History history;
  if (predicts) {
    core.await_nodes();
    history = History::load(core.state().run, /*may_repair=*/false);
  }
  FoundShards found = find_shards(std::move(core), std::move(*parts), std::move(history),
                                  std::move(plan->first), std::move(simulated));
  if (command.run.slice) {
    Slicer slicer(*command.run.slice);
    Batch all{.shards = std::move(found.tests)};
    slicer.hold_back(all);
    found.tests = slicer.choose(plan->planner->rules().root).shards;
  }
  const bool was_cancelled = found.exit_code > 128;
  return {std::move(found), was_cancelled ? nullptr : plan->planner};
}

}  // namespace

// Output that was cut short must not look complete, unless a reader such as `head` left early.
int print_and_exit(std::string_view text, int code) {
  const Result<> written = write_all(STDOUT_FILENO, text);
  if (written || written.error().number == EPIPE) return code;
  return refuse({"can't write the output: " + written.error().message});
}

int refuse(const Error& error) {
  fmt::print(stderr, "error: {}\n", printable(error.message));
  return kUsageExitCode;
}

int execute(RunCommand command) {
  if (auto own = History::refuse_foreign(command.history); !own) return refuse(own.error());
  auto plan = start_plan(command.what);
  if (!plan) return kUsageExitCode;
  if (auto fit = RunCoverage::check(plan->planner->rules(), command.run.coverage); !fit)
    return refuse(fit.error());
  if (command.base) {
    if (auto known = check_base(plan->planner->rules().root, *command.base); !known)
      return refuse(known.error());
  }
  if (command.resumes) {
    const auto goes_on = continues_run_in(*command.out, describe_run(command, *plan->planner));
    if (!goes_on) return refuse(goes_on.error());
    if (*goes_on)
      return execute(
          ResumeCommand{.run = *command.out, .wait = command.wait, .nodes = command.nodes});
  }
  if (auto own = refuse_foreign_outputs(*plan->planner); !own) return refuse(own.error());
  auto parts = prepare(command, plan->planner);
  if (!parts) return refuse(parts.error());
  parts->provisions.secrets().hide_in(command.run.metrics.baseline);
  parts->directory.mark_as_last(plan->planner->rules().root);
  if (auto removed = remove_old_outputs(plan->planner->rules()); !removed)
    return refuse(removed.error());
  return TestRun(Coordinator(describe_run(command, *plan->planner)), std::move(*parts))
      .run(std::move(plan->first));
}

int execute(PlanCommand command) {
  Discovered found = discover(command.run, /*predicts=*/true);
  if (!found.planner) return found.exit_code;
  const State predicted =
      dry_run(describe_run(command.run, *found.planner), found.nodes, std::move(found.tests));
  const int code =
      found.exit_code != 0 ? found.exit_code : exit_code(predicted, run_outcome(predicted), 0);
  return print_and_exit(command.json ? plan_as_json(predicted) : plan_as_text(predicted), code);
}

int execute(ListCommand command) {
  Discovered found = discover(command.discovery, /*predicts=*/false);
  if (!found.planner) return found.exit_code;
  const Planner* explainer = command.discovery.what.plan.explain ? found.planner.get() : nullptr;
  std::vector<ShardSpec>& shards = found.tests;
  std::sort(shards.begin(), shards.end(),
            [](const ShardSpec& a, const ShardSpec& b) { return a.id < b.id; });
  return print_and_exit(
      command.json ? listing_as_json(shards, explainer) : listing_as_text(shards, explainer),
      found.exit_code);
}

int execute(CheckCommand command) {
  command.what.plan.runs_no_test = true;
  command.what.plan.forgives_gaps = true;
  const auto plan = start_plan(command.what);
  if (!plan) return kUsageExitCode;
  const Style style = Style::for_fd(STDERR_FILENO);
  for (const Problem& problem : plan->first.problems)
    fmt::print(stderr, "{}", style.problem(problem));
  for (const std::string& text : stale_targets(*plan))
    fmt::print(stderr, "{}", style.problem({.text = text}));
  fmt::print("{} is valid: {}\n", one_line(command.what.manifest),
             count_of(plan->planner->rules().suites.size(), "suite"));
  return 0;
}

int execute(const KeygenCommand& command) {
  if (auto written = generate_keys(command.folder); !written) return refuse(written.error());
  fmt::print(
      "Wrote coordinator.key and agent.key in {}.\nWhoever holds either can run code on the "
      "cluster or receive its work: keep both secret.\n",
      one_line(command.folder));
  return 0;
}

}  // namespace coord
