#include "coordinator/cli/options.h"

#include <unistd.h>

#include <algorithm>

#include "common/base/version.h"
#include "common/model/agent_flags.h"
#include "coordinator/cli/flags.h"
#include "coordinator/manifest/diagnostics.h"
#include "coordinator/manifest/schema.h"

namespace coord {
namespace {

void add_run_flags(CLI::App& app, RunCommand& command) {
  add_manifest_flags(app, command.what, /*may_be_implied=*/true);
  Selection& selection = command.what.plan.selection;
  add_list(app, "--suite", "NAME", selection.suites, "Only this suite");
  add_list(app, "--tag", "TAG", selection.tags, "Only shards with this tag");
  add_list(app, "--only", "GLOB", selection.only, "Only shards whose id matches");
  add_list(app, "--case", "GLOB", selection.cases, "Only cases whose id matches");
  add_list(app, "--skip-tag", "TAG", selection.skip_tags, "Leave out shards with this tag");
  add_text(app, "--failed-in", "RUN", command.what.failed_in,
           "Only the shards that failed or did not run in the run directory RUN");
  add_text(app, "--changed-since", "REF", command.what.changed_since,
           "Skip suites whose `if_changed` files have not changed since REF");
  add_slice_flags(app, command.run.slice);
  add_where_flags(app, command.nodes);
  app.option_defaults()->group("When to stop");
  add_duration(app, "--wait", command.wait,
               "How long to wait for nodes or busy GPUs while nothing can run (default 10m)");
}

// The flags that `run` and `plan` have, and `list` has not.
void add_schedule_flags(CLI::App& app, RunCommand& command) {
  app.option_defaults()->group("What to run");
  add_count(app, "--repeat", command.run.repeat, "Run each shard N times; every one must pass");
  app.add_flag("--allow-unfit", command.run.allow_unfit,
               "Skip shards that the cluster is too small for");
  add_text(app, "--base", "REF", command.base,
           "Label failures by comparing with the runs of REF (default: the default branch)");
  add_value(app, "--order", "time|failures",
            "Aim for the shortest run, or for the earliest new failure (default: time, but "
            "failures with --base or --max-failures)",
            [&command](const std::string& text) -> Result<> {
              for (const auto goal : {OrderGoal::Time, OrderGoal::Failures}) {
                if (text != name_of(goal)) continue;
                command.order = goal;
                return {};
              }
              return fail("{} is neither time nor failures", quote(text));
            });
  app.option_defaults()->group("Results and history");
  add_text(
      app, "--history", "FILE", command.history,
      "The file with the durations and results of earlier runs (default: in the user's cache)");
}

void settle_order(RunCommand& command) {
  const bool is_for_change = command.base || command.what.changed_since ||
                             !command.run.coverage.diff_base.empty() ||
                             command.run.max_failures > 0;
  command.run.order = command.order.value_or(is_for_change ? OrderGoal::Failures : OrderGoal::Time);
  command.run.spares_known = command.base.has_value();
}

Strings given_where_flags(const CLI::App& app) {
  Strings flags;
  for (const CLI::Option* option : app.get_options()) {
    if (!option->get_group().starts_with("Where")) continue;
    for (const std::string& value : option->results())
      flags.push_back(option->get_name() + "=" + value);
  }
  return flags;
}

CLI::App& add_run_subcommand(CLI::App& app, const std::string& name, const std::string& help,
                             std::string& run) {
  CLI::App& command = *app.add_subcommand(name, help);
  add_run_word(command, run);
  return command;
}

// `main` hands these to coord-agent. They stand here for the help and the completions.
struct AgentCommands {
  explicit AgentCommands(CLI::App& app) {
    add_gpus_flags(*app.add_subcommand("gpus", "Show this node's GPUs"), gpus);
    app.add_subcommand("doctor", "Check that this node is set up to run tests");
    add_agent_flags(
        *app.add_subcommand("agent", "Serve a coordinator that was started with --listen"), agent);
  }

  GpusOptions gpus;
  AgentOptions agent;
};

// The help lists the groups, and the commands in each, in the order in which the commands were
// added.
void group_commands(CLI::App& app) {
  const std::map<std::string, Strings> groups{
      {"First steps", {"run", "init", "check", "list"}},
      {"During and after a run",
       {"logs", "repro", "report", "status", "resume", "history", "bisect"}},
      {"Clusters and CI",
       {"plan", "merge", "coverage", "drain", "keygen", "gpus", "doctor", "agent"}},
      {"Other", {"schema", "man", "completions"}}};
  for (const auto& [title, names] : groups) {
    for (const std::string& name : names) app.get_subcommand(name)->group(title);
  }
}

// Call this after all commands are added, or they would inherit the examples of `app`.
void add_examples(CLI::App& app) {
  const std::map<std::string, Strings> examples{
      {"run",
       {"coord run --pytest tests --gpus 1", "coord run --pytest tests -- -k attention",
        "coord run --ctest build --gpus 0.25", "coord run coord.yaml --simulate 2x4",
        "coord run coord.yaml --ssh 'gpu[1-4]' --suite unit",
        "coord run coord.yaml --slurm --slurm-args='-N2 --gres=gpu:8'",
        "coord run coord.yaml --kubernetes 2x8 --image my-tests:latest",
        "coord run coord.yaml --slice 1/4 --out slices/1",
        "coord run coord.yaml --failed-in .coord/last"}},
      {"init", {"coord init", "coord init --print > nightly.yaml"}},
      {"check", {"coord check coord.yaml"}},
      {"list", {"coord list coord.yaml --explain", "coord list --pytest tests --json"}},
      {"plan", {"coord plan coord.yaml --simulate 4x8"}},
      {"resume", {"coord resume", "coord resume results --ssh 'gpu[5-8]'"}},
      {"drain", {"coord drain gpu3", "coord drain .coord/last gpu3:5"}},
      {"history", {"coord history", "coord history '*attention*' --html history.html"}},
      {"bisect",
       {"coord bisect .coord/last tests/test_io.py::test_read",
        "coord bisect .coord/last bench --metric tokens_per_s --good v1.4"}},
      {"keygen", {"coord keygen keys"}},
      {"schema", {"coord schema > coord.schema.json"}},
      {"completions", {"source <(coord completions bash)", "coord completions fish | source"}},
      {"man", {"coord man | man -l -"}}};
  for (const auto& [name, lines] : examples) set_examples(*app.get_subcommand(name), lines);
  set_examples(app, {"coord run --pytest tests --gpus 1     # each file on a GPU of its own",
                     "coord init                            # writes coord.yaml for this project",
                     "coord run --simulate 2x4              # runs it on pretend GPUs",
                     "coord run --ssh 'gpu[1-4]'            # runs it on a cluster"});
}

// Returns what follows `--`, and leaves in `argc` what comes before it.
Strings cut_at_dashes(int& argc, char** argv) {
  char** const end = argv + argc;
  char** const mark = std::find(argv, end, std::string_view("--"));
  argc = static_cast<int>(mark - argv);
  return mark == end ? Strings{} : Strings(mark + 1, end);
}

bool implies_suites(const Strings& words) {
  return std::any_of(
      words.begin(), std::find(words.begin(), words.end(), "--"), [](const std::string& word) {
        return contains(Strings{"--pytest", "--gtest", "--ctest"}, word.substr(0, word.find('=')));
      });
}

// As in `coord run -- -odd.yaml`.
bool names_manifest_after_dashes(const Strings& words) {
  const auto is_yaml = [](const std::string& word) {
    return (word.ends_with(".yaml") || word.ends_with(".yml")) && is_file(word);
  };
  return words.size() >= 2 && words[words.size() - 2] == "--" && is_yaml(words.back());
}

// The words to parse, in reverse order, as CLI11 takes them. Refuses an unknown command.
Strings words_for(const CLI::App& app, Strings words) {
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  std::vector<std::string_view> names;
  for (const CLI::App* command : app.get_subcommands({})) names.emplace_back(command->get_name());
  if (!words.empty() && !words.front().starts_with('-') &&
      std::find(names.begin(), names.end(), words.front()) == names.end()) {
    const std::string hint = manifest::suggest(words.front(), names);
    throw CLI::ValidationError(fmt::format("{} is not a command{}{}", quote(words.front()),
                                           hint.empty() ? "" : "; ", hint));
  }
  std::reverse(words.begin(), words.end());
  return words;
}

PrintCommand completions_for(const std::string& shell, const CommandUsage& usage) {
  if (shell == "bash") return {bash_completions(usage)};
  if (shell == "zsh") return {zsh_completions(usage)};
  if (shell == "fish") return {fish_completions(usage)};
  throw CLI::ValidationError(quote(shell) + " is not bash, zsh or fish");
}

}  // namespace

Invocation parse_command_line(int argc, char** argv) {
  CLI::App app(
      "coord runs test suites on GPU clusters. It cuts each suite into shards,\n"
      "such as one for each test file, and runs them side by side.",
      "coord");
  app.set_version_flag("--version", fmt::format("coord {}", version()));
  app.require_subcommand(0, 1);

  RunCommand run;
  CLI::App& run_app = *app.add_subcommand("run", "Run tests, from a manifest or from a path");
  add_run_flags(run_app, run);
  add_count(run_app, "--max-failures", run.run.max_failures,
            "Stop when this many shards have failed");
  add_duration(run_app, "--deadline", run.run.deadline, "Stop the run after this much time");
  add_schedule_flags(run_app, run);
  auto* out =
      add_text(run_app, "--out", "DIR", run.out, "The run directory (default: .coord/runs/TIME)");
  run_app
      .add_flag("--resume", run.resumes,
                "Continue the run in --out if it broke off, or else start a new one")
      ->needs(out);
  add_metric_flags(run_app, run.run.metrics);
  add_coverage_flags(run_app, run.run.coverage);

  InitCommand init;
  CLI::App& init_app =
      *app.add_subcommand("init", "Find this project's tests, and write the manifest coord.yaml");
  init_app.add_flag("--print", init.print, "Print the manifest, and write no file");

  CheckCommand check;
  CLI::App& check_app = *app.add_subcommand("check", "Validate a manifest, and run nothing");
  add_manifest_flags(check_app, check.what, /*may_be_implied=*/false);

  ListCommand list;
  CLI::App& list_app = *app.add_subcommand("list", "Show the shards that a run would have");
  list_app.add_flag("--json", list.json, "Print JSON");
  list_app.add_flag("--explain", list.discovery.what.plan.explain,
                    "Show where each setting comes from, and the test files that are in no suite");
  add_run_flags(list_app, list.discovery);

  LogsCommand logs;
  CLI::App& logs_app = *app.add_subcommand("logs", "Print a shard's output");
  add_logs_flags(logs_app, logs);

  ReproCommand repro;
  CLI::App& repro_app =
      *app.add_subcommand("repro", "Run a shard again here, with the terminal attached");
  add_repro_flags(repro_app, repro);

  ReportCommand report;
  CLI::App& report_app =
      *app.add_subcommand("report", "Write a run's report.html and result files again");
  add_report_flags(report_app, report);

  StatusCommand status;
  CLI::App& status_app =
      add_run_subcommand(app, "status", "Show what runs, what waits and why", status.run);

  ResumeCommand resume;
  NodeOptions resumed_nodes;  // Only checked here.
  CLI::App& resume_app =
      add_run_subcommand(app, "resume", "Finish a run that broke off or was stopped", resume.run);
  add_duration(resume_app, "--wait", resume.wait,
               "How long to wait for nodes or busy GPUs (default: as in the original run)");
  resume_app.add_flag("--allow-changes", resume.allow_changes,
                      "Continue even if tracked files were edited since the run began");
  resume_app.add_flag("--drop-damaged", resume.drop_damaged,
                      "If the journal is damaged, continue from its last good line");
  add_where_flags(resume_app, resumed_nodes);

  HistoryCommand history;
  CLI::App& history_app = *app.add_subcommand(
      "history", "Show what fails, is flaky or got slower, and since which commit");
  add_history_flags(history_app, history);

  BisectCommand bisect;
  NodeOptions bisect_nodes;  // Only checked here.
  CLI::App& bisect_app =
      *app.add_subcommand("bisect", "Find the commit that broke a case or a metric");
  add_bisect_flags(bisect_app, bisect);
  add_where_flags(bisect_app, bisect_nodes);

  PlanCommand plan;
  CLI::App& plan_app = *app.add_subcommand("plan", "Predict a run's time and use of GPUs");
  plan_app.add_flag("--json", plan.json, "Print JSON");
  add_run_flags(plan_app, plan.run);
  add_schedule_flags(plan_app, plan.run);

  MergeCommand slices;
  CLI::App& merge_app = *app.add_subcommand("merge", "Join the slices of a run into one result");
  add_merge_flags(merge_app, slices);

  MergeRequest merge;
  CLI::App& coverage_app =
      *app.add_subcommand("coverage", "Merge coverage files from other runs or tools");
  add_coverage_commands(coverage_app, merge);

  DrainCommand drain;
  CLI::App& drain_app =
      add_run_subcommand(app, "drain", "Take a node or a GPU out of a live run", drain.run);
  drain_app.add_option("PLACE", drain.place, "NODE, or NODE:GPU")->type_name("");

  KeygenCommand keygen;
  CLI::App& keygen_app =
      *app.add_subcommand("keygen", "Make the keys for agents that you start yourself");
  keygen_app.add_option("DIR", keygen.folder, "The folder for coordinator.key and agent.key")
      ->required()
      ->type_name("");

  AgentCommands agent_commands(app);

  const CLI::App& schema_app = *app.add_subcommand("schema", "Print the manifest's JSON Schema");
  const CLI::App& man_app = *app.add_subcommand("man", "Print the man page");
  std::string shell;
  CLI::App& completions_app = *app.add_subcommand("completions", "Print completions for a shell");
  completions_app.add_option("SHELL", shell, "The shell")->required()->type_name("bash|zsh|fish");
  group_commands(app);
  add_examples(app);

  if (argc > 1 && argv[1] == repro_app.get_name()) repro.arguments = cut_at_dashes(argc, argv);
  if (implies_suites({argv + 1, argv + argc})) {
    run.what.implied.args = list.discovery.what.implied.args = plan.run.what.implied.args =
        cut_at_dashes(argc, argv);
  } else if (argc > 1 && contains(Strings{"run", "list", "plan"}, argv[1]) &&
             !names_manifest_after_dashes({argv + 2, argv + argc})) {
    run.what.plan.selection.args = list.discovery.what.plan.selection.args =
        plan.run.what.plan.selection.args = cut_at_dashes(argc, argv);
  }
  try {
    app.parse(words_for(app, {argv + 1, argv + argc}));
    if (completions_app) return completions_for(shell, usage_of(app, "coord"));
    if (run_app) settle_manifest(run.what);
    if (check_app) settle_manifest(check.what);
    if (list_app) settle_manifest(list.discovery.what);
    if (plan_app) settle_manifest(plan.run.what);
    if (run_app) apply_default_nodes(run_app, run.nodes);
    if (drain_app && drain.place.empty()) std::swap(drain.run, drain.place);
    if (drain_app && drain.place.empty()) throw CLI::RequiredError("NODE[:GPU]");
    if (plan_app) apply_default_nodes(plan_app, plan.run.nodes);
    if (list_app) apply_default_nodes(list_app, list.discovery.nodes);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return Done{app.exit(error)};
    const auto chosen = app.get_subcommands();
    fmt::print(stderr, "error: {}\n  hint: `coord {}--help` shows the usage\n",
               printable(error.what()), chosen.empty() ? "" : chosen.front()->get_name() + " ");
    return Done{kUsageExitCode};
  }
  run.where_flags = given_where_flags(run_app);
  resume.where_flags = given_where_flags(resume_app);
  bisect.where_flags = given_where_flags(bisect_app);
  settle_order(run);
  settle_order(plan.run);
  bisect.address = bisect.address.settled();
  logs.address = logs.address.settled();
  repro.address = repro.address.settled();
  if (run_app) return run;
  if (resume_app) return resume;
  if (status_app) return status;
  if (drain_app) return drain;
  if (report_app) return report;
  if (logs_app) return logs;
  if (repro_app) return repro;
  if (history_app) return history;
  if (bisect_app) return bisect;
  if (merge_app) return slices;
  if (coverage_app) return merge;
  if (plan_app) return plan;
  if (list_app) return list;
  if (check_app) return check;
  if (keygen_app) return keygen;
  if (init_app) return init;
  if (schema_app) return PrintCommand{manifest::json_schema()};
  if (man_app) return PrintCommand{man_page(usage_of(app, "coord"))};
  fmt::print(stderr, "{}", app.help());
  return Done{kUsageExitCode};
}

Result<NodeOptions> nodes_to_resume_on(const Request& request, const Strings& given) {
  const bool names_source = std::any_of(given.begin(), given.end(), [](const std::string& flag) {
    return contains(Strings{"--simulate", "--listen", "--ssh", "--slurm", "--kubernetes"},
                    flag.substr(0, flag.find('=')));
  });
  Strings flags = request.where_flags;
  // What an Xid means decides verdicts, so it stays as it was on other nodes too.
  if (names_source)
    std::erase_if(flags, [](const std::string& flag) { return !flag.starts_with("--xid="); });
  flags.insert(flags.end(), given.begin(), given.end());
  if (!names_source) {
    if (chdir(request.folder.c_str()) != 0)
      return fail("can't enter {}: {}", quote(request.folder), system_error_text());
    setenv("COORD_NODES", request.default_nodes.c_str(), 0);
  }
  NodeOptions nodes;
  CLI::App app;
  add_where_flags(app, nodes);
  try {
    std::reverse(flags.begin(), flags.end());
    app.parse(flags);
    apply_default_nodes(app, nodes);
  } catch (const CLI::ParseError& error) {
    return fail("{}", error.what());
  }
  return nodes;
}

}  // namespace coord
