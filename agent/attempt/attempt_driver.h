// The shell of one AttemptMachine: it gives the machine a harness, an executor and a place in the
// loop.
#pragma once

#include "agent/attempt/keeper_executor.h"
#include "agent/attempt/local_harness.h"
#include "agent/process/supplies.h"

namespace coord {

class AttemptDriver {
 public:
  AttemptDriver(SessionHost& host, Assignment assignment, std::string input);
  AttemptDriver(const AttemptDriver&) = delete;
  AttemptDriver& operator=(const AttemptDriver&) = delete;

  AttemptMachine& machine() { return machine_; }
  // Call it before each wait.
  void watch(Poller& poller);
  // None until the attempt has its folders.
  [[nodiscard]] std::optional<Supplies::Consumer> as_consumer() const;

 private:
  std::shared_ptr<LocalAttempt> local_;
  LocalHarness harness_;
  std::unique_ptr<KeeperExecutor> executor_;
  AttemptMachine machine_;
};

}  // namespace coord
