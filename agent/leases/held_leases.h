// The tickets and leases that this agent's attempts hold in the lease folder.
#pragma once

#include "agent/leases/lease_folder.h"

namespace coord {

class HeldLeases final : public LeaseStore {
 public:
  Ticket draft_ticket(const std::string& shard) override;
  Result<> post_ticket(AttemptId attempt, const Ticket& ticket) override;
  void drop_ticket(AttemptId attempt) override { tickets_.erase(attempt); }
  std::vector<Ticket> other_tickets() override { return folder_.others(); }
  Result<bool> lease_node(AttemptId attempt, bool shared) override;
  Result<bool> lease_gpu(AttemptId attempt, const std::string& uuid) override;
  void drop_leases(AttemptId attempt) override { leases_.erase(attempt); }
  Losses restore(AttemptId attempt) override;

  [[nodiscard]] std::vector<int> fds_of(AttemptId attempt) const;
  void watch(Poller& poller, std::function<void()> on_removal) {
    folder_.watch(poller, std::move(on_removal));
  }

 private:
  LeaseFolder folder_;
  std::map<AttemptId, std::unique_ptr<PostedTicket>> tickets_;
  std::map<AttemptId, std::vector<std::shared_ptr<Lease>>> leases_;
  std::map<std::string, std::weak_ptr<Lease>> gpu_leases_;  // Shares of one GPU hold one lease.
};

}  // namespace coord
