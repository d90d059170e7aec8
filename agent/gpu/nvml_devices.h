// In the child process: the facts about a GPU that don't change.
#pragma once

#include "agent/gpu/nvml.h"
#include "agent/gpu/questions.h"

namespace coord {

struct NvmlDevice {
  Device device;
  Nvml::Handle handle = nullptr;
  Health health;
};
NvmlDevice read_device(const Nvml& nvml, unsigned index);
GpuLink read_link(const Nvml& nvml, Nvml::Handle one, Nvml::Handle other);

}  // namespace coord
