// The shell of the SetupMachine: it fetches the workspace, and runs `setup` and `teardown`.
#pragma once

#include "agent/attempt/session_host.h"
#include "agent/session/hooks.h"
#include "agent/workspace/mirror.h"

namespace coord {

class NodeSetup final : private SetupMachine::Shell {
 public:
  // It changes `agent_node.given`, which is what `host` shows to attempts, and `host.run.root`.
  NodeSetup(SessionHost& host, AgentNode& agent_node);

  SetupMachine& machine() { return machine_; }
  // Call it before each wait.
  void watch(Poller& poller);

 private:
  void find_workspace() override;
  void fetch() override { host_.session.send(Fetch{}, ranges_as_text(lacking_)); }
  void store_delivery(std::string bytes) override;
  Result<> prepare_hooks() override;
  void start_hook(Hook hook) override;
  void clear_hooks(Duration grace) override { hooks_.clear(grace); }
  [[nodiscard]] bool hooks_are_busy() const override { return hooks_.is_busy(); }
  [[nodiscard]] std::string hook_failure() const override { return hooks_.failure(); }
  Result<> adopt_exports() override;

  void on_looked(const Result<std::shared_ptr<Mirror>>& mirror);
  void on_stored(const Result<Ranges>& lacking);

  SessionHost& host_;
  AgentNode& agent_node_;
  Hooks hooks_;
  std::shared_ptr<Mirror> mirror_;  // The worker has it to itself while it stores a delivery.
  Ranges lacking_;
  SetupMachine machine_{*this};
};

}  // namespace coord
