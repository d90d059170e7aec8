// Finds whose failures a shard's are, on the worker: their causes from the logs, their labels from
// the history, and their owners from CODEOWNERS.
#pragma once

#include "coordinator/run/event_loop.h"
#include "coordinator/workspace/code_owners.h"

namespace coord {

class Attributor {
 public:
  explicit Attributor(EventLoop& loop);

  // For a shard with a verdict. The core then hears of it, if any of its cases has failed.
  void review(ShardIndex index);

 private:
  EventLoop& loop_;
  std::shared_future<CodeOwners> owners_;  // Read for the first failure.
};

}  // namespace coord
