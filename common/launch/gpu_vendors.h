// The table of GPU vendors: the variables and device names by which each one's GPUs are handed out.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "common/model/node.h"

namespace coord {

struct GpuVendor {
  std::string_view name;         // As in `requires.vendor`.
  const char* library;           // What messages call the library that reads its GPUs.
  const char* visible_variable;  // Lists the GPUs that a process may use.
  // These choose again among those, so a test must not inherit them. The first that is set counts.
  std::span<const char* const> inner_variables;
  // The setting with which its runtime numbers GPUs as the inventory does. May be null.
  const char* order_variable = nullptr;
  const char* order = nullptr;

  // A container gets its GPUs by their UUIDs, in the Container Device Interface, or else as device
  // files: one that all share, and each one's own in a folder.
  std::string_view cdi_kind;
  const char* shared_device = nullptr;
  const char* device_folder = nullptr;
  const char* apptainer_flag = nullptr;  // It gives a container all of them, and their driver.
};

inline constexpr GpuVendor kNvidia{.name = kDefaultVendor,
                                   .library = "NVML",
                                   .visible_variable = "CUDA_VISIBLE_DEVICES",
                                   .order_variable = "CUDA_DEVICE_ORDER",
                                   .order = "PCI_BUS_ID",
                                   .cdi_kind = "nvidia.com/gpu",
                                   .apptainer_flag = "--nv"};

inline constexpr std::array kHipVariables{"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
                                          "GPU_DEVICE_ORDINAL"};
inline constexpr GpuVendor kAmd{.name = "amd",
                                .library = "ROCm SMI",
                                .visible_variable = "ROCR_VISIBLE_DEVICES",
                                .inner_variables = kHipVariables,
                                .shared_device = "/dev/kfd",
                                .device_folder = "/dev/dri",
                                .apptainer_flag = "--rocm"};

inline constexpr std::array kGpuVendors{&kNvidia, &kAmd};

// Null if there is none of that name.
constexpr const GpuVendor* find_vendor(std::string_view name) {
  for (const GpuVendor* vendor : kGpuVendors) {
    if (vendor->name == name) return vendor;
  }
  return nullptr;
}

// A node's GPUs have one vendor. Without any, the default.
inline const GpuVendor& vendor_of(const std::vector<Gpu>& gpus) {
  const GpuVendor* vendor = gpus.empty() ? nullptr : find_vendor(gpus.front().vendor);
  return vendor != nullptr ? *vendor : kNvidia;
}

// An AMD card without an id of its own gets a suffix from coord, which the runtime doesn't know.
inline const std::string& uuid_or_index(const Gpu& gpu) {
  const bool is_made_up = gpu.vendor == kAmd.name && gpu.uuid.find('-') != gpu.uuid.rfind('-');
  return is_made_up ? gpu.id : gpu.uuid;
}

}  // namespace coord
