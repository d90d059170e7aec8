// Where a run gets its nodes. The sources differ only in who starts the agents.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "common/wire/socket.h"
#include "coordinator/core/coordinator.h"

namespace coord {

struct Simulation {
  Strings names;
  int gpus = 0;
  std::string inventory;  // The text of `--simulate FILE`, which then gives the GPUs.

  // As their agents would describe them.
  [[nodiscard]] std::vector<NodeInfo> nodes(std::optional<int> jobs) const;
};

// `--kubernetes NxG`, and the flags that go with it.
struct PodOptions {
  int count = 0;  // 0 without that flag.
  int gpus = 0;
  std::string image;
  std::string template_file;
  Strings kubectl_args;
};

struct NodeOptions {
  std::optional<Simulation> simulate;
  std::optional<int> simulate_gpus;  // On each node whose agent coord starts.
  Strings ssh_hosts;
  Strings ssh_args;
  bool slurm = false;
  Strings slurm_args;
  Strings srun_args;
  PodOptions pods;
  bool tunnel = false;
  std::string listen;
  std::string key_file;
  int min_nodes = 1;
  std::optional<int> jobs;
  Duration node_timeout = std::chrono::seconds(30);
  int busy_percent = kDefaultBusyPercent;
  XidRules xids;
  WorkspaceMode workspace = WorkspaceMode::Auto;

  [[nodiscard]] bool starts_remote_agents() const {
    return !ssh_hosts.empty() || slurm || pods.count > 0;
  }
};

class NodeSource {
 public:
  struct Exit {
    std::string name;
    std::string reason;
    bool had_started = false;  // The agent itself ran, and not only what was to start it.
  };

  struct News {
    std::vector<Exit> exits;  // Also of agents that never joined.
    Strings remarks;          // Lines for the console.
    std::string stop;         // Why the run must end now, such as a time limit.
  };

  virtual ~NodeSource() = default;
  // True if its agents are children of this process, and so have its files.
  [[nodiscard]] virtual bool is_local() const { return false; }

  // Binds the socket that agents dial.
  virtual Result<Socket> listen() = 0;
  virtual Result<> start_agents() = 0;
  // Adds what should end the loop's next wait, besides SIGCHLD.
  virtual void watch(Poller& /*poller*/) {}
  // What has happened since the last call. It is called on each turn of the loop, and never blocks.
  virtual News news(bool child_ended) = 0;
  // "Slurm job 12 was preempted", or empty. It may block for two seconds, so ask only after a lost
  // node or a SIGTERM.
  virtual std::string preemption() { return {}; }
  // While the roster is Gathering: "1 of 3 nodes joined".
  [[nodiscard]] virtual std::string progress(const State& state) const = 0;
  [[nodiscard]] virtual Roster roster(const State& state) const = 0;
  // Ends the agents that it started, by force after `limit`.
  virtual void shut_down(Duration limit) = 0;
};

// For each name that has joined since the last `resume`: whether its latest session is lost.
std::map<std::string_view, bool> losses_by_name(const State& state);

// For a source that starts its agents, and sees them exit.
Roster roster_of_live_agents(const State& state, const Strings& names);

std::unique_ptr<NodeSource> make_node_source(const NodeOptions& options);
// Agents on this machine: one, or those of --simulate.
std::unique_ptr<NodeSource> local_nodes(NodeOptions options);
// Agents that coord starts on other machines.
std::unique_ptr<NodeSource> ssh_nodes(NodeOptions options);
std::unique_ptr<NodeSource> slurm_nodes(NodeOptions options);
std::unique_ptr<NodeSource> kubernetes_nodes(NodeOptions options);
// Agents that someone else starts: --listen.
std::unique_ptr<NodeSource> dialling_nodes(NodeOptions options);

}  // namespace coord
