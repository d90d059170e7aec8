// Narrows the driver's list of GPUs to those that the agent may use.
#pragma once

#include "agent/gpu/questions.h"
#include "common/launch/gpu_vendors.h"
#include "common/os/process.h"

namespace coord {

struct VisibleGpus {
  GpuInventory inventory;         // Without links.
  std::vector<unsigned> indices;  // The driver's index of each GPU.
};

// The usable GPUs within an inherited CUDA_VISIBLE_DEVICES or its like, which the library ignores.
VisibleGpus visible_gpus(const std::vector<Device>& devices, const GpuVendor& vendor,
                         const Environment& inherited);

}  // namespace coord
