#pragma once

#include "agent/core/gpu_book.h"
#include "agent/gpu/monitor.h"
#include "agent/leases/lease_folder.h"
#include "common/model/messages.h"

namespace coord {

// Hands this node's GPUs from one attempt to the next, of this run or another: it leases them, sees
// that they are idle, watches them, and waits for their memory. Pretend GPUs need none of that.
class GpuLeases {
 public:
  struct Claim {
    enum class Step { Queued, Checking, Granted, Refused, Returning, Returned };
    Step step = Step::Queued;
    std::string reason;  // Queued: who is in the way. Refused: a fault, or empty for a busy GPU.
    GpuUse use;          // Returned.
    bool lost_lease = false;  // Its file was removed, and another run took it.
  };

  // `xids` are the agent's own, which win over those of a run.
  GpuLeases(const NodeInfo& node, XidRules xids);

  void serve(const Welcome& run);
  void rest() { serving_ = false; }
  // Call it before each wait, after the attempts. It ends the wait at once if a claim has moved on.
  void watch(Poller& poller);
  [[nodiscard]] NodeStatus status() const;
  [[nodiscard]] int child() const { return monitor_.child(); }

  // Other runs see `shown_id` while they wait for it.
  void claim(const Assignment& assignment, std::string shown_id);
  [[nodiscard]] const Claim& claim_of(AttemptId attempt) const {
    return entries_.at(attempt).claim;
  }
  // Its keeper holds copies, so that they last until its tree is gone even if this process dies.
  [[nodiscard]] std::vector<int> leases_of(AttemptId attempt) const;
  void set_keeper(AttemptId attempt, int pid) { entries_.at(attempt).keeper = pid; }
  // The evidence, if one of its GPUs has failed.
  [[nodiscard]] std::string fault_under(AttemptId attempt) const;
  // Memory and utilisation, for a hang report.
  [[nodiscard]] std::string describe(AttemptId attempt) const;
  // Its processes are gone. In a hurry, the memory isn't waited for.
  void give_back(AttemptId attempt, bool hurry);
  void forget(AttemptId attempt);

 private:
  struct Entry {
    Claim claim;
    ShardSpec spec;
    std::vector<std::size_t> gpus;
    bool locks_node = true;
    Ticket wording;
    std::optional<Duration> post_at;
    std::unique_ptr<PostedTicket> ticket;
    std::vector<std::shared_ptr<Lease>> leases;
    bool booked = false;
    int keeper = 0;
    std::uint64_t needs_sample = 0;
    Duration return_by{};
  };

  void scan(Duration now);
  void post_ticket(Entry& entry);
  void restore_leases();
  void advance(AttemptId attempt, Entry& entry, Duration now);
  // Empty once it has them all; else who is in the way.
  Result<std::string> try_leases(Entry& entry);
  void release(AttemptId attempt, Entry& entry);
  void want_sample(Entry& entry) { samples_wanted_ = entry.needs_sample = samples_begun_ + 1; }
  void on_samples(std::vector<GpuSample> samples);
  [[nodiscard]] bool takes_leases() const { return !node_.inventory.simulated && !only_lists_; }

  const NodeInfo& node_;
  XidRules own_xids_;
  LeaseFolder folder_;
  GpuMonitor monitor_;
  GpuBook book_;
  Duration handover_limit_;
  bool serving_ = false;
  bool only_lists_ = false;

  std::map<AttemptId, Entry> entries_;
  std::map<std::size_t, std::weak_ptr<Lease>> gpu_leases_;  // Shares of one GPU hold one lease.
  std::set<std::size_t> found_busy_;  // While we had the lease, so not by another run's test.
  std::vector<Ticket> others_;
  Duration scanned_{};
  Duration sampled_{};
  std::optional<Duration> restore_at_;
  std::uint64_t samples_begun_ = 0;
  std::uint64_t samples_done_ = 0;
  std::uint64_t samples_wanted_ = 0;
};

}  // namespace coord
