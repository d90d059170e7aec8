// The shell of a SessionMachine: the agent's loop, and its link to the coordinator.
#pragma once

#include "agent/attempt/attempt_driver.h"
#include "agent/session/node_setup.h"
#include "common/os/signals.h"
#include "common/wire/socket.h"

namespace coord {

// So many steps that may block, such as making or removing an attempt's folders, run side by side.
inline constexpr std::size_t kMostSlowSteps = 256;

// What an agent keeps from one session to the next.
struct AgentProcess {
  Signals& signals;
  const AgentNode& agent_node;
  std::string identity;
  int lifeline = -1;  // A pipe that closes when the coord that started this agent is gone.
  GpuLeases gpu_leases;
  Keepers keepers;
  Worker worker{kMostSlowSteps};
};

class Session final : private SessionMachine::Shell, private NodeCondition {
 public:
  Session(AgentProcess& agent, Socket socket);

  SessionEnd serve();

 private:
  void send(const Message& message, std::string_view bytes) override;
  void answer_at_once() override { link_.answer_at_once(); }
  AttemptMachine& open_attempt(Assignment assignment, std::string input) override;
  void close_attempt(AttemptId attempt) override { attempts_.erase(attempt); }
  void on_welcome(const Welcome& run) override;
  void on_joined() override;
  void on_end(SessionEnd how, const std::string& reason) override;

  [[nodiscard]] std::string shortage() const override { return supplies_.shortage(); }
  std::string look_for_shortage() override { return supplies_.check(); }
  std::string note_lack_of_pids() override { return supplies_.note_lack_of_pids(); }
  [[nodiscard]] bool has_stop_signal() const override;

  void wait();
  void take_input();
  void take_packet(Envelope envelope);
  void flush();
  void end(SessionEnd how, const std::string& reason) {
    machine_.end(how, reason, monotonic_now());
  }
  [[nodiscard]] Supplies::Consumers consumers() const;

  AgentProcess& agent_;
  Socket socket_;
  Link link_;
  AgentNode agent_node_;  // With this run's variables.
  Supplies supplies_;
  SessionHost host_;
  NodeSetup node_setup_{host_, agent_node_};
  SessionMachine machine_;
  std::map<AttemptId, AttemptDriver> attempts_;
  bool warned_ = false;
};

}  // namespace coord
