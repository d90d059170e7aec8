#pragma once

#include "tests/sim/pretend_agent.h"
#include "tests/sim/pretend_coordinator.h"

namespace coord::sim {

// One run, whose seed picks its cluster, its shards and its faults.
class Simulation {
 public:
  explicit Simulation(std::uint64_t seed, Sabotage sabotage = Sabotage::None);

  // Returns what went wrong first. Empty if nothing did.
  std::string run();
  [[nodiscard]] const std::vector<Entry>& journal() const { return disk_.entries(); }

 private:
  // A process that may be dead or frozen for a time.
  template <class Process>
  struct Slot {
    std::optional<Process> process;
    Duration back_at{};

    [[nodiscard]] Duration next_wake() const {
      return process ? std::max(back_at, process->next_wake()) : back_at;
    }
  };

  void plan_nodes();
  void plan_shards();
  ShardSpec make_shard(int number);
  void strike();
  void strike_node(int node, Duration length);
  void kill_coordinator(Duration downtime);
  void advance_coordinator();
  void advance_agent(int node);

  World world_;
  Disk disk_;
  std::vector<NodeInfo> nodes_;
  Workload workload_;
  Slot<PretendCoordinator> coordinator_;
  std::deque<Slot<PretendAgent>> agents_;
  int strikes_left_ = 0;
  Duration next_strike_{};
};

}  // namespace coord::sim
