// NVML through dlopen, so that coord builds and starts without a CUDA toolkit or a driver.
#pragma once

#include <optional>
#include <vector>

#include "common/model/node.h"

namespace coord {

// A GPU as the driver lists it, in PCI order.
struct Device {
  Gpu gpu;            // Without its id.
  std::string fault;  // Why it can't be used.

  COORD_FIELDS(gpu, fault)
};

struct DriverView {
  std::vector<Device> devices;
  std::string failure;  // Why there is no list at all.
  bool no_library = false;

  COORD_FIELDS(devices, failure, no_library)
};

// May hang or crash with a bad driver: call it in a process of its own.
DriverView read_nvml();

}  // namespace coord
