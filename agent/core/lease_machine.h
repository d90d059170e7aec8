// Hands this node's GPUs from one attempt to the next, of this run or another: it leases them, sees
// that they are idle, watches them, and waits for their memory. Pretend GPUs need none of that. It
// sees no file, driver or clock.
#pragma once

#include "agent/core/gpu_book.h"
#include "agent/core/lease_store.h"
#include "common/model/messages.h"

namespace coord {

struct Claim {
  enum class Step { Queued, Checking, Granted, Refused, Returning, Returned };
  Step step = Step::Queued;
  std::string reason;  // Queued: who is in the way. Refused: a fault, or empty for a busy GPU.
  GpuUse use;          // Returned.
  std::string lost_lease_in;  // Its lease was removed from there, and another run took it.
};

class LeaseMachine {
 public:
  // An attempt's memory is waited for up to `handover_limit`.
  LeaseMachine(const NodeInfo& node, LeaseStore& store, Duration handover_limit);

  void serve(const Welcome& run);
  void rest() { serving_ = false; }
  [[nodiscard]] bool is_active() const { return serving_ && takes_leases(); }

  struct Needs {
    Duration wake_at{};             // Now, if a claim has moved on.
    std::optional<GpuLook> sample;  // The answer is `observe`.
  };
  // While it is active, call it before each wait, after the attempts.
  Needs advance(Duration now);
  void observe(GpuSighting sighting, Duration now);
  // Something was removed from the store.
  void notice_removal(Duration now);
  [[nodiscard]] NodeStatus status() const;

  // Other runs see `shown_id` while they wait for it.
  void claim(const Assignment& assignment, std::string shown_id, Duration now);
  [[nodiscard]] const Claim& claim_of(AttemptId attempt) const {
    return entries_.at(attempt).claim;
  }
  // The evidence, if one of its GPUs has failed.
  [[nodiscard]] std::string fault_under(AttemptId attempt) const;
  // Memory and utilisation, for a hang report.
  [[nodiscard]] std::string describe(AttemptId attempt) const;
  // Call it when the attempt's processes are gone. In a hurry, the memory isn't waited for. Unless
  // it `has_passed`, its GPUs' health is read too.
  void give_back(AttemptId attempt, bool hurry, Duration now, bool has_passed = false);
  void forget(AttemptId attempt);

 private:
  struct Entry {
    Claim claim;
    ShardSpec spec;
    std::vector<std::size_t> gpus;
    bool locks_node = true;
    Ticket ticket;
    std::optional<Duration> post_at;
    bool booked = false;
    std::uint64_t needs_sample = 0;
    bool needs_health = false;
    std::string fault;  // Of one of its GPUs. It outlasts their quarantine.
    Duration return_by{};
  };

  void scan(Duration now);
  void post_ticket(AttemptId attempt, Entry& entry);
  void restore_leases();
  void advance_claim(AttemptId attempt, Entry& entry, Duration now);
  // Empty once the attempt has all of its leases. Otherwise it says who is in the way.
  Result<std::string> try_leases(AttemptId attempt, const Entry& entry);
  void release(AttemptId attempt, Entry& entry);
  void want_sample(Entry& entry) const { entry.needs_sample = samples_begun_ + 1; }
  // What the claims wait for. None if they wait for nothing.
  [[nodiscard]] std::optional<GpuLook> wanted_look() const;
  [[nodiscard]] bool any_claim_at(Claim::Step step) const;
  [[nodiscard]] Duration next_round() const;
  [[nodiscard]] bool takes_leases() const { return !node_.inventory.simulated && !only_lists_; }

  const NodeInfo& node_;
  LeaseStore& store_;
  GpuBook book_;
  Duration handover_limit_;
  bool serving_ = false;
  bool only_lists_ = false;

  std::map<AttemptId, Entry> entries_;
  // Busy while we had the lease, so not with another run's test.
  std::set<std::size_t> found_busy_;
  std::vector<Ticket> others_;
  Duration scanned_{};
  Duration sampled_{};               // All GPUs together.
  std::vector<Duration> looked_at_;  // Each of them.
  GpuLook look_;                     // The latest that was begun.
  std::optional<Duration> restore_at_;
  std::uint64_t samples_begun_ = 0;
  std::uint64_t samples_done_ = 0;
};

}  // namespace coord
