// Decides how many of an attempt's artifacts are kept: those that fit its `logs.max_size`, and
// leave a margin on the run's disk beside what other attempts are still sending.
#pragma once

#include <map>

#include "common/model/messages.h"
#include "common/os/disk_space.h"

namespace coord {

class ArtifactBudget {
 public:
  // Each node of an attempt asks once.
  ArtifactRoom grant(const ArtifactSizes& wanted, std::optional<std::uint64_t> max_bytes,
                     const DiskSpace& disk);
  // These bytes now show in the disk's own figures.
  void spend(AttemptId attempt, std::uint64_t bytes);
  void close(AttemptId attempt) { grants_.erase(attempt); }

 private:
  struct Grant {
    std::uint64_t bytes = 0;
    std::uint64_t unwritten = 0;
  };

  std::map<AttemptId, Grant> grants_;
};

}  // namespace coord
