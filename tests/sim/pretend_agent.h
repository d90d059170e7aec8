// An agent process, which serves one session after another.
#pragma once

#include "tests/sim/world.h"

namespace coord::sim {

// Their headers can't meet the coordinator's, which use some of the same names.
class PretendLeases;
class PretendSession;

class PretendAgent {
 public:
  PretendAgent(World& world, int node, NodeInfo info);
  PretendAgent(const PretendAgent&) = delete;
  PretendAgent& operator=(const PretendAgent&) = delete;
  // As by SIGKILL.
  ~PretendAgent();

  void advance();
  [[nodiscard]] Duration next_wake() const {
    return std::min(wake_, world_.cables[node_].down.next_arrival());
  }
  // It was refused, and would exit.
  [[nodiscard]] bool has_quit() const { return has_quit_; }

 private:
  World& world_;
  int node_;
  NodeInfo info_;
  std::string name_;
  std::unique_ptr<PretendLeases> leases_;
  std::unique_ptr<PretendSession> session_;
  Duration wake_{};
  bool has_quit_ = false;
};

}  // namespace coord::sim
