#include "coordinator/cli/options.h"

#include <CLI/CLI.hpp>

#include "common/base/version.h"
#include "common/model/inventory_file.h"

namespace coord {
namespace {

constexpr int kMaxSimulatedNodes = 256;
constexpr int kMaxSimulatedGpus = 1024;

// A flag with one value, which `read` checks and stores.
CLI::Option* add_value(CLI::App& app, const std::string& name, const std::string& type,
                       const std::string& help, std::function<Result<>(const std::string&)> read) {
  const auto store = [name, read = std::move(read)](const std::string& text) {
    if (auto done = read(text); !done) throw CLI::ValidationError(name, done.error().message);
  };
  return app.add_option_function<std::string>(name, store, help)
      ->type_name(type)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

template <class Target>
CLI::Option* add_text(CLI::App& app, const std::string& name, const std::string& type,
                      Target& target, const std::string& help) {
  return add_value(app, name, type, help, [&target](const std::string& text) -> Result<> {
    if (text.empty()) return fail("the value is empty");
    target = text;
    return {};
  });
}

template <class Target>
void add_count(CLI::App& app, const std::string& name, Target& target, const std::string& help) {
  add_value(app, name, "N", help, [&target](const std::string& text) -> Result<> {
    constexpr int kMost = 1'000'000;
    const auto count = parse_number<int>(text);
    if (!count || *count < 1 || *count > kMost)
      return fail("{} is not a number from 1 to {}", quote(text), kMost);
    target = *count;
    return {};
  });
}

template <class Target>
void add_duration(CLI::App& app, const std::string& name, Target& target, const std::string& help) {
  add_value(app, name, "DURATION", help, [&target](const std::string& text) -> Result<> {
    const auto duration = parse_duration(text);
    COORD_TRY(duration);
    if (*duration == Duration{}) return fail("it must be more than 0");
    target = *duration;
    return {};
  });
}

void add_list(CLI::App& app, const std::string& name, const std::string& type, Strings& target,
              const std::string& help) {
  app.add_option(name, target, help)->type_name(type)->allow_extra_args(false);
}

Result<Simulation> load_simulation(const std::string& file) {
  auto text = read_file(file, kMaxInventoryBytes);
  COORD_TRY(text);
  const auto nodes = read_inventory(*text, file);
  COORD_TRY(nodes);
  if (nodes->size() > kMaxSimulatedNodes)
    return fail("{} has over {} nodes", quote(file), kMaxSimulatedNodes);
  Simulation simulation{.inventory = std::move(*text)};
  for (const NodeInfo& node : *nodes) simulation.names.push_back(node.name);
  return simulation;
}

Result<Simulation> parse_simulation(const std::string& text) {
  const auto parts = split(text, 'x');
  const auto nodes = parse_number<int>(parts.front());
  const auto gpus = parse_number<int>(parts.back());
  if ((!nodes || !gpus) && path_exists(text)) return load_simulation(text);
  if (parts.size() != 2 || !nodes || !gpus || *nodes < 1 || *nodes > kMaxSimulatedNodes ||
      *gpus < 0 || *gpus > kMaxSimulatedGpus) {
    return fail("{} is neither a file nor NODESxGPUS, such as 2x4 (at most {}x{})", quote(text),
                kMaxSimulatedNodes, kMaxSimulatedGpus);
  }
  Simulation simulation{.gpus = *gpus};
  for (int number = 1; number <= *nodes; ++number)
    simulation.names.push_back(fmt::format("sim{}", number));
  return simulation;
}

void add_where_flags(CLI::App& app, NodeOptions& nodes) {
  app.option_defaults()->group("Where (default: this machine, or the flags in $COORD_NODES)");
  auto* simulate = add_value(
      app, "--simulate", "NxG|FILE",
      "N agents on this machine with G pretend GPUs each, or those of an inventory",
      [&nodes](const std::string& text) {
        return parse_simulation(text).map([&](const Simulation& given) { nodes.simulate = given; });
      });
  add_text(app, "--listen", "tcp://ADDR:PORT", nodes.listen,
           "Take the agents that dial this address")
      ->excludes(simulate);
  add_text(app, "--key", "FILE", nodes.key_file, "With --listen: coordinator.key");
  add_count(app, "--min-nodes", nodes.min_nodes, "With --listen: begin when this many have joined");
  add_count(app, "--jobs", nodes.jobs, "CPU slots on each node (default: its cores)");
  add_duration(app, "--node-timeout", nodes.node_timeout,
               "Give up a node that is silent so long (default 30s)");
  add_value(app, "--busy-above", "PERCENT",
            "Wait for a GPU when others use more of its memory (default 10%)",
            [&nodes](std::string_view text) -> Result<> {
              const auto percent =
                  parse_number<int>(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
              if (!percent || *percent < 0 || *percent > 100)
                return fail("{} is not a whole percentage from 0% to 100%", quote(text));
              nodes.busy_percent = *percent;
              return {};
            });
}

void add_manifest(CLI::App& app, WhatOptions& what) {
  app.add_option("MANIFEST", what.manifest, "The YAML file with the suites")
      ->required()
      ->type_name("");
  app.option_defaults()->group("What");
  const auto store = [&what](const Strings& settings) {
    for (const std::string& setting : settings) {
      const std::size_t equals = setting.find('=');
      if (equals == std::string::npos)
        throw CLI::ValidationError("--var", quote(setting) + " is not NAME=VALUE");
      what.plan.vars[setting.substr(0, equals)] = setting.substr(equals + 1);
    }
  };
  app.add_option_function<Strings>("--var", store, "Set one of the manifest's `vars`")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
}

void add_run_flags(CLI::App& app, RunCommand& command) {
  add_manifest(app, command.what);
  Selection& selection = command.what.plan.selection;
  add_list(app, "--suite", "NAME", selection.suites, "Only this suite");
  add_list(app, "--tag", "TAG", selection.tags, "Only shards with this tag");
  add_list(app, "--only", "GLOB", selection.only, "Only shards whose id matches");
  add_text(app, "--failed-in", "RUN", command.what.failed_in,
           "Only shards that didn't end green in that run");
  add_text(app, "--changed-since", "REF", command.what.changed_since,
           "Skip suites whose `if_changed` files are as in REF");
  add_where_flags(app, command.nodes);
  app.option_defaults()->group("Until");
  add_duration(app, "--wait", command.wait,
               "Wait so long for nodes and busy GPUs, without progress (default 10m)");
}

// The command line wins. If it names a source of nodes, the variable is passed over.
void apply_default_nodes(const CLI::App& given, NodeOptions& nodes) {
  const char* flags = std::getenv("COORD_NODES");
  if (flags != nullptr && !nodes.simulate && nodes.listen.empty()) {
    NodeOptions preset;
    CLI::App app;
    app.set_help_flag();
    add_where_flags(app, preset);
    try {
      app.parse(std::string(flags), false);
    } catch (const CLI::ParseError& error) {
      throw CLI::ValidationError("$COORD_NODES", error.what());
    }
    nodes.simulate = preset.simulate;
    nodes.listen = preset.listen;
    if (given.count("--key") == 0) nodes.key_file = preset.key_file;
    if (given.count("--min-nodes") == 0) nodes.min_nodes = preset.min_nodes;
    if (given.count("--busy-above") == 0) nodes.busy_percent = preset.busy_percent;
    if (given.count("--jobs") == 0) nodes.jobs = preset.jobs;
    if (given.count("--node-timeout") == 0) nodes.node_timeout = preset.node_timeout;
  }
  if (nodes.listen.empty() && (!nodes.key_file.empty() || nodes.min_nodes > 1)) {
    throw CLI::ValidationError("--key and --min-nodes go with --listen");
  }
  if (!nodes.listen.empty() && nodes.jobs) {
    throw CLI::ValidationError("with --listen, give --jobs to each `coord agent`");
  }
}

}  // namespace

Invocation parse_command_line(int argc, char** argv) {
  CLI::App app("coord runs test suites on GPU clusters.", "coord");
  app.set_version_flag("--version", fmt::format("coord {}", version()));
  app.require_subcommand(0, 1);
  app.footer("Example:\n  coord run manifests/full.yaml --simulate 2x4");

  RunCommand run;
  CLI::App& run_app = *app.add_subcommand("run", "Run a manifest's suites");
  add_run_flags(run_app, run);
  add_count(run_app, "--max-failures", run.run.max_failures,
            "Stop when this many shards have failed");
  add_duration(run_app, "--deadline", run.run.deadline, "Stop after this time");
  run_app.option_defaults()->group("What");
  add_count(run_app, "--repeat", run.run.repeat, "Run each shard N times; every one must pass");
  run_app.add_flag("--allow-unfit", run.run.allow_unfit,
                   "Skip shards that the cluster is too small for");
  run_app.option_defaults()->group("Files");
  add_text(run_app, "--out", "DIR", run.out, "The run directory (default: .coord/runs/TIME)");

  CheckCommand check;
  CLI::App& check_app = *app.add_subcommand("check", "Validate a manifest, and run nothing");
  add_manifest(check_app, check.what);

  ListCommand list;
  CLI::App& list_app = *app.add_subcommand("list", "Show a manifest's shards");
  list_app.add_flag("--json", list.json, "Print JSON");
  list_app.add_flag("--explain", list.discovery.what.plan.explain,
                    "Show which rule set what, and the test files that no suite claims");
  add_run_flags(list_app, list.discovery);

  KeygenCommand keygen;
  CLI::App& keygen_app = *app.add_subcommand("keygen", "Write coordinator.key and agent.key");
  keygen_app.add_option("DIR", keygen.folder, "The folder for them")->required()->type_name("");

  // These are coord-agent's; they stand here for the help.
  app.add_subcommand("gpus", "Show this node's GPUs");
  app.add_subcommand("doctor", "Check this node's set-up");
  app.add_subcommand("agent", "Serve a coordinator that was started with --listen");

  try {
    app.parse(argc, argv);
    if (run_app) apply_default_nodes(run_app, run.nodes);
    if (list_app) apply_default_nodes(list_app, list.discovery.nodes);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return Done{app.exit(error)};
    const auto chosen = app.get_subcommands();
    fmt::print(stderr, "error: {}\n  hint: `coord {}--help` shows the usage\n",
               printable(error.what()), chosen.empty() ? "" : chosen.front()->get_name() + " ");
    return Done{kUsageExitCode};
  }
  if (run_app) return run;
  if (list_app) return list;
  if (check_app) return check;
  if (keygen_app) return keygen;
  fmt::print(stderr, "{}", app.help());
  return Done{kUsageExitCode};
}

}  // namespace coord
