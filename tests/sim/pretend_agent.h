#pragma once

#include "tests/sim/world.h"

namespace coord::sim {

class PretendJob;

// An agent process, which does with the real Link what agent/session/session.cpp does.
class PretendAgent {
 public:
  PretendAgent(World& world, int node, NodeInfo info);
  PretendAgent(const PretendAgent&) = delete;
  PretendAgent& operator=(const PretendAgent&) = delete;
  // As by SIGKILL.
  ~PretendAgent();

  void advance();
  [[nodiscard]] Duration next_wake() const { return std::min(wake_, cable_.down.next_arrival()); }
  // It was refused, and would exit.
  [[nodiscard]] bool has_quit() const { return rejected_; }

 private:
  void begin_session();
  void end_session();
  void take_input();
  void on_packet(const Packet& packet);

  World& world_;
  Cable& cable_;
  NodeInfo info_;
  JobHost host_;
  Link link_{"", {}};
  std::map<AttemptId, std::unique_ptr<PretendJob>> jobs_;
  Duration wake_{};
  bool ending_ = false;
  bool rejected_ = false;
};

}  // namespace coord::sim
