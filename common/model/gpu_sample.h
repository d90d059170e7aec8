#pragma once

#include "common/model/node.h"

namespace coord {

struct GpuProcess {
  int pid = 0;  // May be from another PID namespace, so it is never safe to signal.
  std::optional<std::int64_t> used_mib;

  COORD_FIELDS(pid, used_mib)
};

// One look at a GPU. What the driver doesn't tell is left empty.
struct GpuSample {
  std::optional<std::int64_t> used_mib;  // Without the driver's reservation, where that is known.
  std::optional<int> utilisation;        // In percent.
  std::vector<GpuProcess> processes;
  std::string fault;  // Evidence that the hardware is bad, such as "Xid 79, fallen off the bus".

  std::vector<unsigned> xids;  // Since the last sample.
  COORD_FIELDS(used_mib, utilisation, processes, fault, xids)
};

inline constexpr int kDefaultBusyPercent = 10;

}  // namespace coord
