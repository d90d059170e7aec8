#include "agent/cli/commands.h"

#include <fcntl.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>

#include "agent/gpu/inventory.h"
#include "agent/process/tree.h"
#include "agent/session/attachment.h"
#include "agent/session/session.h"
#include "common/base/hash.h"
#include "common/model/batch_variables.h"
#include "common/model/inventory_file.h"
#include "common/model/run_rules.h"
#include "common/os/cgroup.h"
#include "common/os/host.h"

namespace coord {
namespace {

// "tcp://[::1]:5555" gives "::1".
std::string host_in(std::string_view endpoint) {
  endpoint = endpoint.substr(0, endpoint.rfind(':'));
  endpoint.remove_prefix(endpoint.rfind('/') + 1);
  return std::string(endpoint.starts_with('[') ? endpoint.substr(1, endpoint.size() - 2)
                                               : endpoint);
}

Result<NodeInfo> describe_node(const AgentOptions& options, DriverChild& driver) {
  NodeInfo node{.name = options.name.empty() ? host_name() : options.name,
                .address = options.address.empty() ? address_towards(host_in(options.connect))
                                                   : options.address,
                .network = network_identity(),
                .host = host_identity(),
                .labels = options.labels,
                .cpus = options.jobs > 0 ? options.jobs : core_count()};
  const ResourceLimits limits = resource_limits();
  node.memory_mib = limits.memory_mib;
  if (options.jobs == 0) node.cpu_quota = limits.cpus;
  if (options.simulate_file.empty()) {
    node.inventory =
        options.simulate_gpus ? pretend_gpus(*options.simulate_gpus, node.name) : find_gpus(driver);
    return node;
  }
  const auto all =
      read_file(options.simulate_file, kMaxInventoryBytes).and_then([&](const std::string& text) {
        return read_inventory(text, options.simulate_file);
      });
  COORD_TRY(all);
  for (const NodeInfo& pretend : *all) {
    if (pretend.name != node.name) continue;
    node.labels = pretend.labels;
    node.inventory = pretend.inventory;
    if (options.jobs == 0 && pretend.cpus > 0) node.cpu_quota = node.cpus = pretend.cpus;
  }
  return node;
}

void start_log(const AgentOptions& options, const NodeInfo& node) {
  spdlog::set_default_logger(spdlog::stderr_logger_st("agent " + one_line(node.name)));
  spdlog::set_pattern("%Y-%m-%d %T %n: %v");
  // It shares the terminal of the coord that started it.
  if (options.lifeline >= 0) spdlog::set_level(spdlog::level::warn);
  const GpuInventory& inventory = node.inventory;
  spdlog::info("{}{}; dialling {}",
               count_of(inventory.gpus.size(), inventory.simulated ? "simulated GPU" : "GPU"),
               inventory.note.empty() ? "" : " (" + one_line(inventory.note) + ")",
               one_line(options.connect));
}

// A coord that was killed can't remove its socket's folder, so its agents do.
void remove_local_socket(std::string_view endpoint) {
  constexpr std::string_view kIpc = "ipc://";
  if (!endpoint.starts_with(kIpc)) return;
  const fs::path socket = endpoint.substr(kIpc.size());
  unlink(socket.c_str());
  unlink((socket.parent_path() / "inventory.json").c_str());
  rmdir(socket.parent_path().c_str());
}

bool has_closed(int lifeline) {
  pollfd end{.fd = lifeline};
  return lifeline >= 0 && poll(&end, 1, 0) > 0;
}

Result<int> serve_sessions(const AgentOptions& options, const std::optional<Keys>& keys,
                           AgentProcess& agent) {
  while (true) {
    auto socket = Socket::dial(options.connect, keys);
    COORD_TRY(socket);
    switch (Session(agent, std::move(*socket)).serve()) {
      case SessionEnd::Dismissed: return 0;
      case SessionEnd::Rejected: return kUsageExitCode;
      case SessionEnd::RunOver:
        if (options.once) return 0;
        break;
      case SessionEnd::LostTouch:
        if (options.once) return ExitCodes{}.incomplete;
        break;
    }
  }
}

Result<int> serve_with(const AgentOptions& options, const std::optional<Keys>& keys) {
  if (options.lifeline >= 0) fcntl(options.lifeline, F_SETFD, FD_CLOEXEC);
  DriverChild driver;
  const auto node = describe_node(options, driver);
  COORD_TRY(node);
  AgentNode agent_node{.node = *node, .env = current_environment()};
  drop_hidden_filters(agent_node.env);
  drop_batch_variables(agent_node.env);

  Signals signals{SIGCHLD, SIGTERM, SIGINT, SIGHUP};
  const auto scratch = ScratchFolder::create(options.work_dir);
  COORD_TRY(scratch);
  agent_node.scratch = *scratch;

  start_log(options, agent_node.node);
  become_subreaper();
  AgentProcess agent{signals, agent_node, random_token(), options.lifeline,
                     GpuLeases(agent_node.node, driver, options.xids)};
  const auto sweep = [&folder = **scratch] { folder.remove_those_of_dead_agents(); };
  agent.worker.post_chore(sweep);
  Result<int> code = serve_sessions(options, keys, agent);
  // Again, since the keepers of an agent that had just been killed still held its folder at first.
  agent.worker.post_chore(sweep);
  agent.worker.drain(kGrace);
  if (!options.attach && has_closed(options.lifeline)) remove_local_socket(options.connect);
  return code;
}

}  // namespace

Result<int> serve(const AgentOptions& options) {
  if (options.attach) {
    const auto attachment = attach(*options.attach);
    COORD_TRY(attachment);
    AgentOptions attached = options;
    attached.connect = attachment->endpoint;
    if (options.address.empty()) attached.address = attachment->address;
    attached.lifeline = attachment->lifeline.get();
    return serve_with(attached, attachment->keys);
  }
  if (options.key_file.empty()) return serve_with(options, std::nullopt);
  const auto keys = load_keys(options.key_file, Side::Agent);
  COORD_TRY(keys);
  return serve_with(options, *keys);
}

}  // namespace coord
