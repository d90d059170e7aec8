#pragma once

#include "common/model/gpu_sample.h"

namespace coord {

// "pid 4242 (python3, user alice), pid 77": only the pid where /proc doesn't know it.
std::string describe_holders(const std::vector<GpuProcess>& processes);

}  // namespace coord
