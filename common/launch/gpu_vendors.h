// The table of GPU vendors: the variables and device names by which each one's GPUs are handed out.
#pragma once

#include <array>
#include <string_view>

namespace coord {

struct GpuVendor {
  const char* visible_variable;  // Lists the GPUs that a process may use.
  // The setting with which its runtime numbers GPUs as the inventory does.
  const char* order_variable;
  const char* order;
  // The setting that keeps its container runtime from obeying an image that asks for all GPUs.
  std::string_view no_container_gpus;
  std::string_view cdi_kind;  // Of its devices, in the Container Device Interface.
};

inline constexpr GpuVendor kNvidia{.visible_variable = "CUDA_VISIBLE_DEVICES",
                                   .order_variable = "CUDA_DEVICE_ORDER",
                                   .order = "PCI_BUS_ID",
                                   .no_container_gpus = "NVIDIA_VISIBLE_DEVICES=void",
                                   .cdi_kind = "nvidia.com/gpu"};

inline constexpr std::array kGpuVendors{kNvidia};

// Whose GPUs a test gets. No inventory names a vendor while there is only one.
constexpr const GpuVendor& gpu_vendor() { return kGpuVendors.front(); }

}  // namespace coord
