#pragma once

#include "agent/attempt/attempt_driver.h"
#include "agent/session/hooks.h"
#include "agent/workspace/mirror.h"

namespace coord {

// What comes before a node's first attempt in a run and after its last: the workspace, `setup` and
// `teardown`.
class NodeSetup {
 public:
  enum class Phase { Absent, Fetching, SettingUp, Ready, TearingDown, Clearing, Over };

  // It changes `agent_node.given`, which is what `host` shows to attempts, and `host.run.root`.
  NodeSetup(SessionHost& host, AgentNode& agent_node);

  void begin();
  void receive(const Delivery& delivery, std::string bytes);
  // `teardown` gets a limit if nobody waits for it.
  void end(std::optional<Duration> limit);
  // Call it before each wait.
  void watch(Poller& poller);

  [[nodiscard]] Phase phase() const { return phase_; }
  [[nodiscard]] bool has_copy() const { return mirror_ != nullptr; }
  // Once it is over: why it never was ready, and why `teardown` failed.
  [[nodiscard]] const std::string& fault() const { return fault_; }
  [[nodiscard]] const std::string& late_fault() const { return late_fault_; }

 private:
  void on_looked(Result<std::shared_ptr<Mirror>> mirror);
  void fetch(const Result<Ranges>& ranges);
  void set_up();
  void on_set_up();
  void advance();
  void give_up(std::string fault);
  [[nodiscard]] Environment hook_environment() const;

  SessionHost& host_;
  AgentNode& agent_node_;
  Hooks hooks_;
  std::shared_ptr<Mirror> mirror_;  // The worker has it to itself while `is_working_`.
  Phase phase_ = Phase::Absent;
  bool is_working_ = false;
  bool is_ending_ = false;
  std::optional<Duration> deadline_;
  std::string fault_;
  std::string late_fault_;
};

}  // namespace coord
