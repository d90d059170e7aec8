// In the child process: the facts about a GPU that don't change.
#pragma once

#include "agent/gpu/nvml.h"
#include "agent/gpu/questions.h"

namespace coord {

Device read_device(const Nvml& nvml, unsigned index);
GpuLink read_link(const Nvml& nvml, unsigned index, unsigned peer);

}  // namespace coord
