// Checks of the driver, through NVML and through CUDA.
#pragma once

#include "agent/doctor/checkup.h"
#include "common/model/node.h"

namespace coord {

// The hidden argument that makes coord-agent start CUDA, print how that went, and exit.
inline constexpr std::string_view kStartCudaArgument = "--start-cuda";
int print_cuda_start();

Checkups check_gpus(const GpuInventory& inventory);

// In a child process, since a bad driver can hang or crash it.
Checkup check_cuda(const GpuInventory& inventory);
// In place of `check_cuda`, for a vendor whose GPUs are device files.
Checkup check_device_files(const GpuInventory& inventory);

}  // namespace coord
