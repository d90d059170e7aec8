#include "coordinator/store/artifact_budget.h"

#include <algorithm>

namespace coord {

ArtifactRoom ArtifactBudget::grant(const ArtifactSizes& wanted,
                                   std::optional<std::uint64_t> max_bytes, const DiskSpace& disk) {
  std::uint64_t spare = disk.spare();
  for (const auto& [attempt, grant] : grants_) spare -= std::min(spare, grant.unwritten);
  Grant& grant = grants_[wanted.attempt];
  ArtifactRoom room{.attempt = wanted.attempt};
  for (const std::uint64_t size : wanted.sizes) {
    if (max_bytes && size > *max_bytes - grant.bytes) {
      room.reason = "its artifacts are over the `logs.max_size` of " + format_size(*max_bytes);
      break;
    }
    const std::uint64_t taken = std::max(size, size_on_disk(size));
    if (taken > spare) {
      room.reason = "the disk of the run directory has no room for all of its artifacts";
      break;
    }
    spare -= taken;
    grant.bytes += size;
    grant.unwritten += taken;
    ++room.files;
  }
  return room;
}

void ArtifactBudget::spend(AttemptId attempt, std::uint64_t bytes) {
  if (const auto grant = grants_.find(attempt); grant != grants_.end())
    grant->second.unwritten -= std::min(grant->second.unwritten, bytes);
}

}  // namespace coord
