// A node's lease folder and GPUs, as one agent process sees them.
#pragma once

#include "agent/core/lease_machine.h"
#include "tests/sim/world.h"

namespace coord::sim {

class PretendLeases final : private LeaseStore {
 public:
  static constexpr Duration kHandOverLimit = std::chrono::seconds(10);

  PretendLeases(World& world, int node, const NodeInfo& info, std::string agent);

  LeaseMachine& machine() { return machine_; }
  // Returns when to call it again.
  Duration advance();
  // For its keeper, which holds them too.
  [[nodiscard]] Holds holds_of(AttemptId attempt) const;

 private:
  Ticket draft_ticket(const std::string& shard) override;
  Result<> post_ticket(AttemptId attempt, const Ticket& ticket) override;
  void drop_ticket(AttemptId attempt) override { tickets_.erase(attempt); }
  std::vector<Ticket> other_tickets() override;
  Result<bool> lease_node(AttemptId attempt, bool shared) override;
  Result<bool> lease_gpu(AttemptId attempt, const std::string& uuid) override;
  void drop_leases(AttemptId attempt) override { leases_.erase(attempt); }
  // No cleaner is at work here.
  Losses restore(AttemptId /*attempt*/) override { return {}; }

  GpuSighting sample();

  World& world_;
  int node_;
  const NodeInfo& info_;
  std::string agent_;
  Duration started_;
  std::map<AttemptId, std::shared_ptr<Hold>> tickets_;
  std::map<AttemptId, Holds> leases_;
  LeaseMachine machine_;
};

}  // namespace coord::sim
