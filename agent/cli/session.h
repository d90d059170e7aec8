#pragma once

#include "agent/cli/job.h"
#include "agent/cli/stay.h"
#include "common/os/signals.h"
#include "common/wire/socket.h"

namespace coord {

// What an agent keeps from one session to the next.
struct AgentProcess {
  Signals& signals;
  const Station& station;
  std::string identity;
  int lifeline = -1;  // A pipe that closes when the coord that started this agent is gone.
  Warden warden;
  Keepers keepers;
  Worker worker;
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
  void follow_stay();
  [[nodiscard]] Supplies::Consumers consumers() const;
  void send_for_job(const Message& message, std::string_view bytes);
  void send(const Message& message, std::string_view bytes = {});
  void send_status();
  void end(End how, const std::string& reason);
  void flush();

  AgentProcess& agent_;
  Socket socket_;
  Link link_;
  Station station_;  // With this run's variables.
  Supplies supplies_;
  JobHost host_;
  Stay stay_{host_, station_};
  std::map<AttemptId, Job> jobs_;
  std::optional<NodeStatus> status_;  // As last sent. None before joining.
  std::optional<End> end_;
  std::string end_reason_;
  bool warned_ = false;
  bool owes_torn_down_ = false;
  bool told_fault_ = false;
};

}  // namespace coord
