// The flags that say where a run gets its nodes.
#include "common/model/agent_flags.h"
#include "common/model/inventory_file.h"
#include "common/os/host.h"
#include "coordinator/cli/flags.h"
#include "coordinator/nodes/host_list.h"

namespace coord {
namespace {

// The limit for `plan` and `list`. `run` starts an agent for each node, so its limit is lower.
constexpr int kMaxSimulatedNodes = 65'536;
constexpr int kMaxSimulatedGpus = 1024;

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

void add_kubernetes_flags(CLI::App& app, PodOptions& pods) {
  static constexpr int kMostPods = 1000;
  add_value(app, "--kubernetes", "NxG", "Start N pods with G GPUs each, through kubectl",
            [&pods](const std::string& text) -> Result<> {
              const auto parts = split(text, 'x');
              pods.count = parse_number<int>(parts.front()).value_or(0);
              pods.gpus = parse_number<int>(parts.back()).value_or(-1);
              if (parts.size() == 2 && pods.count > 0 && pods.count <= kMostPods && pods.gpus >= 0)
                return {};
              return fail("{} is not PODSxGPUS, such as 2x8 (at most {} pods)", quote(text),
                          kMostPods);
            })
      ->excludes("--listen", "--ssh", "--slurm");
  add_text(app, "--image", "IMAGE", pods.image,
           "The pods' image; coord need not be installed in it");
  add_text(app, "--pod-template", "FILE", pods.template_file,
           "What to add to each pod, such as volumes and tolerations");
  add_value(app, "--kubectl-args", "ARGS", "More arguments for kubectl, as in '--namespace ci'",
            [&pods](const std::string& text) {
              return split_shell_words(text).map(
                  [&](const Strings& words) { pods.kubectl_args = words; });
            });
}

void check_kubernetes_flags(const PodOptions& pods) {
  if (pods.count > 0 && pods.image.empty())
    throw CLI::ValidationError("--kubernetes needs --image; name an image that can run your tests");
  if (pods.count == 0 &&
      (!pods.image.empty() || !pods.template_file.empty() || !pods.kubectl_args.empty())) {
    throw CLI::ValidationError("--image, --pod-template and --kubectl-args go with --kubernetes");
  }
}

void add_remote_flags(CLI::App& app, NodeOptions& nodes, CLI::Option* listen) {
  const auto store = [](Strings& target, Result<Strings> (*parse)(std::string_view)) {
    return [&target, parse](const std::string& text) {
      return parse(text).map([&](const Strings& words) { target = words; });
    };
  };
  auto* ssh =
      add_value(app, "--ssh", "HOSTS", "Run on these hosts through ssh, as in gpu[1-4],user@big",
                store(nodes.ssh_hosts, parse_host_list))
          ->excludes(listen);
  add_value(app, "--ssh-args", "ARGS", "More arguments for ssh",
            store(nodes.ssh_args, split_shell_words));
  app.add_flag("--slurm", nodes.slurm, "Run in the current Slurm allocation, or ask for a new one")
      ->excludes(listen)
      ->excludes(ssh);
  add_value(app, "--slurm-args", "ARGS", "What to ask salloc for, as in '-N2 --gres=gpu:8 -t60'",
            store(nodes.slurm_args, split_shell_words));
  add_value(app, "--srun-args", "ARGS", "More arguments for the srun that starts each agent",
            store(nodes.srun_args, split_shell_words));
  add_kubernetes_flags(app, nodes.pods);
  app.add_flag("--tunnel", nodes.tunnel,
               "Open no port: all traffic goes through ssh or srun (always so on Kubernetes)");
  add_value(app, "--simulate-gpus", "G", "Each node pretends to have G GPUs",
            [&nodes](const std::string& text) -> Result<> {
              nodes.simulate_gpus = parse_number<int>(text);
              if (nodes.simulate_gpus >= 0 && nodes.simulate_gpus <= kMaxSimulatedGpus) return {};
              return fail("{} is not a number from 0 to {}", quote(text), kMaxSimulatedGpus);
            })
      ->excludes(listen)
      ->excludes("--simulate");
}

// Where coord starts agents elsewhere, `--simulate NxG` means N of those nodes, with G pretend
// GPUs.
void settle_simulation(NodeOptions& nodes) {
  if (!nodes.starts_remote_agents()) {
    if (nodes.simulate_gpus && !nodes.simulate) nodes.simulate = Simulation{{host_name()}};
    if (nodes.simulate_gpus) nodes.simulate->gpus = *nodes.simulate_gpus;
    return;
  }
  if (!nodes.simulate) return;
  if (!nodes.simulate->inventory.empty())
    throw CLI::ValidationError("on other machines, use --simulate-gpus G, not an inventory");
  if (!nodes.ssh_hosts.empty() && nodes.simulate->names.size() > nodes.ssh_hosts.size()) {
    throw CLI::ValidationError(fmt::format("--simulate asks for {}, but --ssh names {}",
                                           count_of(nodes.simulate->names.size(), "node"),
                                           nodes.ssh_hosts.size()));
  }
  if (!nodes.simulate_gpus) nodes.simulate_gpus = nodes.simulate->gpus;
}

}  // namespace

void add_where_flags(CLI::App& app, NodeOptions& nodes) {
  app.option_defaults()->group("Where (default: this machine, or the flags in $COORD_NODES)");
  auto* simulate = add_value(
      app, "--simulate", "NxG|FILE",
      "Simulate N nodes with G GPUs each on this machine, or the nodes that FILE lists",
      [&nodes](const std::string& text) {
        return parse_simulation(text).map([&](const Simulation& given) { nodes.simulate = given; });
      });
  auto* listen = add_text(app, "--listen", "tcp://ADDR:PORT", nodes.listen,
                          "Run on the agents that connect to this address")
                     ->excludes(simulate);
  add_remote_flags(app, nodes, listen);
  add_text(app, "--key", "FILE", nodes.key_file,
           "With --listen: the coordinator.key from `coord keygen`");
  add_count(app, "--min-nodes", nodes.min_nodes,
            "With --listen: begin when this many nodes have joined");
  add_count(app, "--jobs", nodes.jobs, "CPU slots on each node (default: its cores)");
  add_value(
      app, "--workspace", "auto|shared|ship",
      "Whether the code is sent to the nodes (default: auto, only to nodes that lack it)",
      [&nodes](const std::string& text) -> Result<> {
        for (const auto mode : {WorkspaceMode::Auto, WorkspaceMode::Shared, WorkspaceMode::Ship}) {
          if (text != name_of(mode)) continue;
          nodes.workspace = mode;
          return {};
        }
        return fail("{} is not auto, shared or ship", quote(text));
      });
  add_duration(app, "--node-timeout", nodes.node_timeout,
               "Count a node as lost after this much silence (default 30s)");
  add_value(
      app, "--busy-above", "PERCENT",
      "A GPU is busy while other programs use more than this share of its memory (default 10%)",
      [&nodes](std::string_view text) -> Result<> {
        const auto percent =
            parse_number<int>(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
        if (!percent || *percent < 0 || *percent > 100)
          return fail("{} is not a whole percentage from 0% to 100%", quote(text));
        nodes.busy_percent = *percent;
        return {};
      });
  add_xid_flag(app, nodes.xids);
}

// The command line wins. If it names a source of nodes, the variable is passed over.
void apply_default_nodes(const CLI::App& given, NodeOptions& nodes) {
  const char* flags = std::getenv("COORD_NODES");
  if (flags != nullptr && !nodes.simulate && nodes.listen.empty() &&
      !nodes.starts_remote_agents()) {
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
    nodes.ssh_hosts = preset.ssh_hosts;
    nodes.slurm = preset.slurm;
    nodes.pods.count = preset.pods.count;
    nodes.pods.gpus = preset.pods.gpus;
    if (given.count("--image") == 0) nodes.pods.image = preset.pods.image;
    if (given.count("--pod-template") == 0) nodes.pods.template_file = preset.pods.template_file;
    if (given.count("--kubectl-args") == 0) nodes.pods.kubectl_args = preset.pods.kubectl_args;
    nodes.tunnel |= preset.tunnel;
    nodes.xids.insert(nodes.xids.begin(), preset.xids.begin(), preset.xids.end());
    if (given.count("--ssh-args") == 0) nodes.ssh_args = preset.ssh_args;
    if (given.count("--slurm-args") == 0) nodes.slurm_args = preset.slurm_args;
    if (given.count("--srun-args") == 0) nodes.srun_args = preset.srun_args;
    if (given.count("--simulate-gpus") == 0) nodes.simulate_gpus = preset.simulate_gpus;
    if (given.count("--key") == 0) nodes.key_file = preset.key_file;
    if (given.count("--min-nodes") == 0) nodes.min_nodes = preset.min_nodes;
    if (given.count("--busy-above") == 0) nodes.busy_percent = preset.busy_percent;
    if (given.count("--workspace") == 0) nodes.workspace = preset.workspace;
    if (given.count("--jobs") == 0) nodes.jobs = preset.jobs;
    if (given.count("--node-timeout") == 0) nodes.node_timeout = preset.node_timeout;
  }
  if (nodes.listen.empty() && (!nodes.key_file.empty() || nodes.min_nodes > 1)) {
    throw CLI::ValidationError("--key and --min-nodes go with --listen");
  }
  if (!nodes.listen.empty() && (nodes.jobs || nodes.simulate_gpus)) {
    throw CLI::ValidationError(fmt::format("with --listen, give {} to each `coord agent`",
                                           nodes.jobs ? "--jobs" : "--simulate-gpus"));
  }
  if (nodes.ssh_hosts.empty() && !nodes.ssh_args.empty())
    throw CLI::ValidationError("--ssh-args goes with --ssh");
  if (!nodes.slurm && !nodes.slurm_args.empty())
    throw CLI::ValidationError("--slurm-args goes with --slurm");
  if (!nodes.slurm && !nodes.srun_args.empty())
    throw CLI::ValidationError("--srun-args goes with --slurm");
  check_kubernetes_flags(nodes.pods);
  if (nodes.tunnel && !nodes.starts_remote_agents())
    throw CLI::ValidationError("--tunnel goes with --ssh, --slurm or --kubernetes");
  settle_simulation(nodes);
}

}  // namespace coord
