// A GPU as `coord gpus --json` and results.json have it. read_inventory reads it back.
#pragma once

#include "common/base/json_writer.h"
#include "common/model/node.h"

namespace coord {

void write_gpu_json(JsonWriter& out, const Gpu& gpu, const GpuStatus& status);

}  // namespace coord
