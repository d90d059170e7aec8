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

// An agent's part in one run, from its Hello until all of its processes are gone.
class Session {
 public:
  // From the mildest to the most final.
  enum class End { RunOver, LostTouch, Rejected, Dismissed };

  Session(AgentProcess& agent, Socket socket);

  End serve();

 private:
  void wait();
  void take_input();
  void on_message(Message message, std::string bytes);
  void on_welcome(Welcome welcome);
  void follow_node_setup();
  [[nodiscard]] Supplies::Consumers consumers() const;
  void send_for_attempt(const Message& message, std::string_view bytes);
  void send(const Message& message, std::string_view bytes = {});
  void send_status();
  void end(End how, const std::string& reason);
  void flush();

  AgentProcess& agent_;
  Socket socket_;
  Link link_;
  AgentNode agent_node_;  // With this run's variables.
  Supplies supplies_;
  SessionHost host_;
  NodeSetup node_setup_{host_, agent_node_};
  std::map<AttemptId, AttemptDriver> attempts_;
  std::optional<NodeStatus> status_;  // As last sent. None before joining.
  std::optional<End> end_;
  std::string end_reason_;
  bool warned_ = false;
  bool owes_torn_down_ = false;
  bool told_fault_ = false;
};

}  // namespace coord
