// The flags that say where a run gets its nodes.
#include "common/model/inventory_file.h"
#include "coordinator/cli/flags.h"

namespace coord {
namespace {

constexpr int kMaxSimulatedNodes = 256;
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

}  // namespace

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
  add_value(
      app, "--workspace", "auto|shared|ship",
      "Whether the code is sent to the nodes (default: where they lack it)",
      [&nodes](const std::string& text) -> Result<> {
        for (const auto mode : {WorkspaceMode::Auto, WorkspaceMode::Shared, WorkspaceMode::Ship}) {
          if (text != name_of(mode)) continue;
          nodes.workspace = mode;
          return {};
        }
        return fail("{} is not auto, shared or ship", quote(text));
      });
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
    if (given.count("--workspace") == 0) nodes.workspace = preset.workspace;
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

}  // namespace coord
