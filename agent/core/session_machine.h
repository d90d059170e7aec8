// An agent's part in one run, from its Hello until all of its processes are gone: when it joins,
// what each message is for, and when it gives up. It sees no socket, process or clock.
#pragma once

#include "agent/core/attempt_machine.h"
#include "agent/core/setup_machine.h"

namespace coord {

// From the mildest to the most final.
enum class SessionEnd { RunOver, LostTouch, Rejected, Dismissed };

class SessionMachine {
 public:
  class Shell {
   public:
    virtual ~Shell() = default;

    virtual void send(const Message& message, std::string_view bytes) = 0;
    // Acknowledges what has arrived without waiting for a packet to travel with.
    virtual void answer_at_once() = 0;
    // The machine lives until `close_attempt`.
    virtual AttemptMachine& open_attempt(Assignment assignment, std::string input) = 0;
    virtual void close_attempt(AttemptId attempt) = 0;

    virtual void on_welcome(const Welcome& run) = 0;
    virtual void on_joined() = 0;
    virtual void on_end(SessionEnd how, const std::string& reason) = 0;
  };

  // All must outlive the machine.
  struct Parts {
    const NodeInfo& info;
    Shell& shell;
    NodeCondition& node;
    LeaseMachine& leases;
    SetupMachine& setup;
  };

  // An agent that `serves_many_runs` was started by no coordinator.
  SessionMachine(Parts parts, bool serves_many_runs);

  // The coordinator has heard this side since `time`, as Link::last_confirmed says.
  void confirm(Duration time) { confirmed_ = time; }
  // Call it before reading: after a freeze, what waits in the socket is old news.
  void check_silence(Duration now);
  // A packet has come from another coordinator than the one that this session knows.
  void hear_stranger(Duration now);
  void receive(Message message, std::string bytes, Duration now);
  void end(SessionEnd how, const std::string& reason, Duration now);

  // Call it after each round of input.
  void advance(Duration now);
  // Call these two before each wait, after the attempts have advanced. The first returns whether
  // `advance` now has work to do.
  bool close_done_attempts();
  void send_status();
  // For attempts and hooks, so that a change of status arrives before what follows from it.
  void send(const Message& message, std::string_view bytes = {});

  // When keepers end their trees, unless the coordinator is heard again.
  [[nodiscard]] Duration keep_until() const { return confirmed_ + run_.node_timeout; }
  [[nodiscard]] std::optional<SessionEnd> ending() const { return end_; }
  [[nodiscard]] bool is_over() const { return end_ && setup_.phase() == SetupMachine::Phase::Over; }
  // The last call, once `is_over`.
  SessionEnd leave();

 private:
  const NodeInfo& info_;
  Shell& shell_;
  NodeCondition& node_;
  LeaseMachine& leases_;
  SetupMachine& setup_;
  bool serves_many_runs_;

  Welcome run_;
  Duration confirmed_{};
  std::map<AttemptId, AttemptMachine*> attempts_;
  std::optional<NodeStatus> status_;  // As last sent. None before joining.
  std::optional<SessionEnd> end_;
  std::string end_reason_;
  bool owes_torn_down_ = false;
  bool told_fault_ = false;
};

}  // namespace coord
