// Starts and reuses keepers: the processes that each own one attempt's process tree.
#pragma once

#include <memory>
#include <set>

#include "agent/process/keeper_channel.h"

namespace coord {

struct Keeper {
  pid_t pid = 0;
  keeping::Channel channel;
  bool is_in_place = false;  // A fork server started it, for one attempt.
};

// The agent's keepers. They live on between attempts, since starting one costs as much as a short
// test.
class Keepers {
 public:
  Keepers() = default;
  Keepers(const Keepers&) = delete;
  Keepers& operator=(const Keepers&) = delete;
  ~Keepers();

  Result<std::unique_ptr<Keeper>> take();
  // The keeper's tree must be empty.
  void give_back(std::unique_ptr<Keeper> keeper);
  // Kills the keeper and all that it kept, which falls to this process as a subreaper.
  void destroy(std::unique_ptr<Keeper> keeper, pid_t other_child);
  // For a process that has fallen to this one, or is about to, and is no stray.
  void adopt(pid_t child) { alive_.insert(child); }
  void dismiss(pid_t adopted);
  // Call it on SIGCHLD. It also wakes a keeper that was stopped.
  void reap();

 private:
  std::vector<std::unique_ptr<Keeper>> idle_;
  std::set<pid_t> alive_;
};

}  // namespace coord
