#include "agent/leases/held_leases.h"

#include <unistd.h>

#include "common/os/host.h"

namespace coord {

Ticket HeldLeases::draft_ticket(const std::string& shard) {
  static const std::string user = name_of_user(getuid());
  return {.name = folder_.next_name(),
          .holder = fmt::format("{} of user {}'s run (agent pid {})", shard, user, getpid())};
}

Result<> HeldLeases::post_ticket(AttemptId attempt, const Ticket& ticket) {
  auto posted = folder_.post(ticket);
  COORD_TRY(posted);
  tickets_[attempt] = std::move(*posted);
  return {};
}

Result<bool> HeldLeases::lease_node(AttemptId attempt, bool shared) {
  auto lease = folder_.try_lease("node", shared);
  COORD_TRY(lease);
  if (!*lease) return false;
  leases_[attempt].push_back(std::move(*lease));
  return true;
}

Result<bool> HeldLeases::lease_gpu(AttemptId attempt, const std::string& uuid) {
  std::shared_ptr<Lease> held = gpu_leases_[uuid].lock();
  if (!held) {
    auto lease = folder_.try_lease(uuid, false);
    COORD_TRY(lease);
    if (!*lease) return false;
    gpu_leases_[uuid] = held = std::move(*lease);
  }
  leases_[attempt].push_back(std::move(held));
  return true;
}

LeaseStore::Losses HeldLeases::restore(AttemptId attempt) {
  Losses losses;
  if (const auto held = leases_.find(attempt); held != leases_.end()) {
    for (const auto& lease : held->second) {
      if (!folder_.restore(*lease)) losses.lease_in = lock_folder();
    }
  }
  losses.ticket = tickets_.contains(attempt) && tickets_.at(attempt)->was_removed();
  if (losses.ticket) drop_ticket(attempt);
  return losses;
}

std::vector<int> HeldLeases::fds_of(AttemptId attempt) const {
  std::vector<int> fds;
  if (tickets_.contains(attempt)) fds.push_back(tickets_.at(attempt)->fd());
  if (!leases_.contains(attempt)) return fds;
  for (const auto& lease : leases_.at(attempt)) fds.push_back(lease->lock.get());
  return fds;
}

}  // namespace coord
