// The shell of the LeaseMachine: it gives the machine the lease folder, the driver's samples and
// the time.
#pragma once

#include "agent/core/lease_machine.h"
#include "agent/gpu/monitor.h"
#include "agent/leases/held_leases.h"

namespace coord {

class GpuLeases {
 public:
  // `xids` are the agent's own, which win over those of a run.
  GpuLeases(const NodeInfo& node, DriverChild& driver, XidRules xids);

  LeaseMachine& machine() { return machine_; }
  void use_xid_rules(XidRules xids);
  // Call it before each wait, after the attempts. It ends the wait at once if a claim has moved on.
  void watch(Poller& poller);
  // The driver's child process, or 0. The agent reaps every child, and must not take it for a
  // stray.
  [[nodiscard]] int child() const { return driver_.pid(); }

  // The attempt's keeper holds copies, so that the leases last until its tree is gone even if this
  // process dies.
  [[nodiscard]] std::vector<int> leases_of(AttemptId attempt) const {
    return held_.fds_of(attempt);
  }
  // What runs under that keeper is the attempt's.
  void set_keeper(AttemptId attempt, pid_t keeper);
  void clear_keeper(AttemptId attempt);

 private:
  [[nodiscard]] GpuSighting find_owners(std::vector<GpuSample> samples) const;

  void weigh_keepers(GpuSighting& sighting);

  bool has_gpus_;
  Duration weighed_{};
  XidRules own_xids_;
  HeldLeases held_;
  DriverChild& driver_;
  GpuMonitor monitor_;
  LeaseMachine machine_;
  std::map<pid_t, AttemptId> keepers_;
};

}  // namespace coord
