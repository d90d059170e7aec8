// Where a run gets its nodes. The sources differ only in who starts the agents.
#pragma once

#include <memory>
#include <optional>

#include "common/wire/socket.h"
#include "coordinator/core/coordinator.h"

namespace coord {

struct Simulation {
  Strings names;
  int gpus = 0;
  std::string inventory;  // The text of `--simulate FILE`, which then gives the GPUs.
};

struct NodeOptions {
  std::optional<Simulation> simulate;
  std::string listen;
  std::string key_file;
  int min_nodes = 1;
  std::optional<int> jobs;
  Duration node_timeout = std::chrono::seconds(30);
  int busy_percent = kDefaultBusyPercent;
};

class NodeSource {
 public:
  struct Exit {
    std::string name;
    std::string reason;
  };

  virtual ~NodeSource() = default;

  // Binds the socket that agents dial.
  virtual Result<Socket> listen() = 0;
  virtual Result<> start_agents() = 0;
  // The agents that have exited since the last call.
  virtual std::vector<Exit> reap() = 0;
  [[nodiscard]] virtual Roster roster(const State& state) const = 0;
  // Ends the agents that it started, by force after `limit`.
  virtual void shut_down(Duration limit) = 0;
};

// Agents on this machine: one, or those of --simulate.
std::unique_ptr<NodeSource> local_nodes(NodeOptions options);
// Agents that someone else starts: --listen.
std::unique_ptr<NodeSource> dialling_nodes(NodeOptions options);

}  // namespace coord
