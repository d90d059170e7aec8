// What the driver says of a GPU at one moment, and when that makes the GPU busy.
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
  std::string fault;  // Evidence that the hardware is bad, such as "Xid 79: fallen off the bus".

  std::vector<unsigned> xids;  // Since the last sample.
  COORD_FIELDS(used_mib, utilisation, processes, fault, xids)
};

// Which GPUs to sample.
struct GpuLook {
  std::vector<std::size_t> gpus;  // By their places. Empty: all of them.
  bool is_glance = false;         // Memory and Xids will do, unless the memory has changed.
};

inline constexpr int kDefaultBusyPercent = 10;

// Whether other processes use so much of the GPU's memory that tests must keep off it.
inline bool is_busy(const Gpu& gpu, std::int64_t foreign_mib, int busy_percent) {
  return gpu.memory_mib > 0 &&
         100 * (foreign_mib - gpu.display_mib) > busy_percent * gpu.memory_mib;
}

}  // namespace coord
