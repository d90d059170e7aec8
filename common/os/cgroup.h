// What the control groups of this process allow it, as in a container or a batch job.
#pragma once
#include <cstdint>

#include "common/os/files.h"

namespace coord {

struct ResourceLimits {
  int cpus = 0;                 // Rounded up. 0: there is no quota.
  std::int64_t memory_mib = 0;  // At most what the machine has available now.
};

// `root` is where /proc and /sys are.
ResourceLimits resource_limits(const fs::path& root = "/");

}  // namespace coord
