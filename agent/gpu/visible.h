#pragma once

#include "agent/gpu/nvml.h"

namespace coord {

// The usable GPUs within an inherited CUDA_VISIBLE_DEVICES, which NVML itself ignores.
GpuInventory visible_gpus(const std::vector<Device>& devices,
                          const std::optional<std::string>& inherited);

}  // namespace coord
