#pragma once

#include "agent/gpu/questions.h"

namespace coord {

struct VisibleGpus {
  GpuInventory inventory;         // Without links.
  std::vector<unsigned> indices;  // The driver's index of each GPU.
};

// The usable GPUs within an inherited CUDA_VISIBLE_DEVICES, which NVML itself ignores.
VisibleGpus visible_gpus(const std::vector<Device>& devices,
                         const std::optional<std::string>& inherited);

}  // namespace coord
