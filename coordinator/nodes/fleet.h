// The agents that a run starts on other machines, each through an ssh, srun or kubectl of its own.
#pragma once

#include <deque>
#include <map>

#include "common/os/worker.h"
#include "coordinator/nodes/node_source.h"
#include "coordinator/nodes/remote_agent.h"

namespace coord {

class Fleet {
 public:
  // How the agent of each node is started.
  struct Route {
    // The command that runs `argv` on the node.
    std::function<Strings(const std::string& destination, const Strings& argv)> command;
    Environment env;
    std::string prelude;  // See start_script.h.
  };

  explicit Fleet(NodeOptions options) : options_(std::move(options)) {}

  // Makes this run's keys, which stay in memory.
  Result<Socket> listen();
  Result<> start(const Strings& destinations, Route route);
  // After `start`, for a node that has come since.
  void add(const std::string& destination);
  // For a node that is known to be gone. Its exit is among the news, unless it has been already.
  void dismiss(const std::string& destination, const std::string& reason);
  void watch(Poller& poller);
  NodeSource::News news(bool child_ended);
  [[nodiscard]] std::string progress(const State& state) const;
  [[nodiscard]] Roster roster(const State& state) const;
  void shut_down(Duration limit);

  // How long a node may take to answer at all.
  [[nodiscard]] std::chrono::seconds connect_limit() const;

 private:
  void launch_next(NodeSource::News& news);
  Result<> launch(const std::string& destination);
  void supply_archive(const std::string& name, RemoteAgent& agent, NodeSource::News& news);
  void await_endings(Duration limit);

  NodeOptions options_;
  RemoteAgent::Terms terms_;
  Route route_;
  std::string identity_;
  std::size_t size_ = 0;
  std::deque<std::string> unlaunched_;
  std::map<std::string, RemoteAgent> agents_;  // Those that have not ended, by name.
  std::map<std::string, Duration> recent_launches_;
  Worker packer_;
  std::shared_ptr<const std::string> archive_;
  std::optional<Error> pack_error_;
};

}  // namespace coord
