// Where the runs of all users settle who has a node's GPUs. A lease ends with its last holder.
// Tickets give the order, and tell who is in the way.
#pragma once

#include "common/model/attempt.h"

namespace coord {

struct Ticket {
  int version = 1;
  std::string name;    // An older ticket sorts first.
  std::string holder;  // In words.
  Strings gpus;        // UUIDs.
  bool exclusive = false;

  COORD_FIELDS(version, holder, gpus, exclusive)
};

class LeaseStore {
 public:
  virtual ~LeaseStore() = default;

  // A ticket that takes its place in the order now, whenever it is posted.
  virtual Ticket draft_ticket(const std::string& shard) = 0;
  virtual Result<> post_ticket(AttemptId attempt, const Ticket& ticket) = 0;
  virtual void drop_ticket(AttemptId attempt) = 0;
  // The live tickets of other agents, oldest first.
  virtual std::vector<Ticket> other_tickets() = 0;

  // False if someone else has it. This agent's attempts may share a GPU.
  virtual Result<bool> lease_node(AttemptId attempt, bool shared) = 0;
  virtual Result<bool> lease_gpu(AttemptId attempt, const std::string& uuid) = 0;
  virtual void drop_leases(AttemptId attempt) = 0;

  struct Losses {
    std::string lease_in;  // Where a lease was, if another run was quicker to take it.
    bool ticket = false;
  };
  // Takes the leases again that a cleaner of temporary files has removed.
  virtual Losses restore(AttemptId attempt) = 0;
};

}  // namespace coord
