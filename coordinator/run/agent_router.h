#pragma once

#include "common/os/worker.h"
#include "common/wire/socket.h"
#include "coordinator/console/console.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/nodes/hub.h"
#include "coordinator/nodes/node_source.h"
#include "coordinator/workspace/log_receiver.h"
#include "coordinator/workspace/provisions.h"
#include "coordinator/workspace/shipper.h"

namespace coord {

// Takes what arrives from agents to where it belongs: the core, the run directory or the shipper.
class AgentRouter final : private Hub::Listener {
 public:
  AgentRouter(Coordinator& core, RunWriter& writer, Console& console, Provisions provisions,
              Socket socket, Welcome welcome, NodeSource& nodes);

  [[nodiscard]] Hub& hub() { return hub_; }
  [[nodiscard]] const Secrets& secrets() const { return provisions_.secrets(); }
  [[nodiscard]] std::string endpoint() const { return socket_.endpoint(); }
  void receive(Duration now);
  // A message about an attempt waits until the attempt's start is in the journal. Other messages go
  // at once.
  void send(Send send, std::string bytes);
  // Call it when the writer has delivered.
  void release_sends();
  // Sends, then readies the wait.
  void watch(Poller& poller, Duration now);
  void agent_exited(const std::string& name, const std::string& reason);
  // Has each node run `teardown`, and end what `setup` started. True once all have, or have been
  // silent for `patience`.
  bool tear_down(Duration now, Duration patience);

  // `why` completes "`teardown` …".
  void give_up_teardown(const std::string& why);

  // When a node last fetched something, or its hook printed.
  [[nodiscard]] Duration last_preparation() const { return prepared_at_; }
  // "; getting ready: gpu1", or empty.
  [[nodiscard]] std::string preparations() const;

 private:
  Hub::NodeNumber on_join(Join join, const Hello& hello) override;
  void on_loss(Hub::NodeNumber node, const std::string& reason, Duration hold) override;
  void on_message(Hub::NodeNumber node, Message message, std::string_view bytes) override;
  void on_fetch(const Hub::Guest& guest, std::string request) override;
  void on_hook_output(const Hub::Guest& guest, HookOutput output, std::string_view bytes) override;
  void on_notice(const std::string& text) override;

  void on_artifact_sizes(NodeIndex node, ArtifactSizes wanted);
  // Shows the end of the hook's log, and returns `failure` with the log's name.
  std::string explain(Hook hook, const std::string& node, const std::string& failure);

  Coordinator& core_;
  RunWriter& writer_;
  Console& console_;
  Provisions provisions_;
  LogReceiver logs_;
  Socket socket_;
  Hub hub_;
  NodeSource& nodes_;
  std::shared_ptr<Shipper> shipper_;
  std::optional<Worker> packer_;
  std::map<std::string, std::uint64_t> shipped_bytes_;                // By node.
  std::map<std::pair<std::string, Hook>, Duration> hooks_mentioned_;  // By session.
  std::optional<std::set<NodeIndex>> tearing_down_;
  std::map<fs::path, std::string> hook_tails_;  // By log. The disk may not have them yet.
  std::vector<std::pair<Send, std::string>> held_;
  Duration now_{};
  Duration prepared_at_{};
};

}  // namespace coord
