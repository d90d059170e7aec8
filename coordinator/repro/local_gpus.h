#pragma once

#include <vector>

#include "common/model/shard.h"
#include "common/os/fd.h"

namespace coord {

// Other runs on this machine keep off these GPUs for as long as the leases are held.
struct LocalGpus {
  std::vector<Gpu> gpus;
  std::vector<Fd> leases;
};

// Takes `count` idle GPUs that meet the demand, of `model` if possible. Never waits.
Result<LocalGpus> take_local_gpus(const Demand& demand, int count, const std::string& model);

}  // namespace coord
