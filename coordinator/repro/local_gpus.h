#pragma once

#include <vector>

#include "common/model/shard.h"
#include "common/os/fd.h"

namespace coord {

// Runs on this machine keep off these GPUs while this lives.
struct LocalGpus {
  std::vector<Gpu> gpus;
  std::vector<Fd> leases;
};

// Takes `count` idle ones that meet the demand, of `model` if there are such. Never waits.
Result<LocalGpus> take_local_gpus(const Demand& demand, int count, const std::string& model);

}  // namespace coord
