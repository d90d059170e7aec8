#pragma once

#include "agent/core/lifecycle.h"
#include "tests/sim/world.h"

namespace coord::sim {

// The real Lifecycle of an attempt on one node, around pretend processes.
class PretendJob {
 public:
  // `label` is the attempt's name and its turn's, on two lines.
  PretendJob(JobHost& host, Assignment assignment, std::string_view label);

  void receive(const Message& message);
  void abandon();
  // Its agent has died.
  void orphan();
  void advance();
  [[nodiscard]] Duration next_wake() const;
  [[nodiscard]] bool is_done() const { return done_; }

 private:
  void carry_out(const Orders& orders);
  void run_stage(Stage stage);
  void end_stage();
  void collect(Collect order);
  [[nodiscard]] Duration keeper_deadline() const;

  JobHost& host_;
  World& world_;
  Assignment assignment_;
  Lifecycle lifecycle_;
  ProcessTree blueprint_;
  std::shared_ptr<ProcessTree> tree_;
  Duration prepared_at_;
  Stage stage_ = Stage::Main;
  Duration stage_ends_at_ = kNever;
  std::optional<bool> passed_;  // Once the test has ended by itself.
  bool abandoned_ = false;
  bool done_ = false;
};

}  // namespace coord::sim
