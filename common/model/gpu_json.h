#pragma once

#include "common/model/node.h"

namespace coord {

// One JSON object, as in `coord gpus --json` and results.json. read_inventory reads it back.
std::string gpu_as_json(const Gpu& gpu, const GpuStatus& status);

}  // namespace coord
