// The nodes of `--simulate FILE`; docs/internals/formats.md has the format.
#pragma once

#include "common/base/result.h"
#include "common/model/node.h"

namespace coord {

// Also reads `coord gpus --json` and results.json. A node's `cpus` is 0 where it is not given.
Result<std::vector<NodeInfo>> read_inventory(std::string_view text, const std::string& file_name);

// What a simulated GPU is like, unless a file says otherwise.
Gpu pretend_gpu(const std::string& node_name, int index);
GpuInventory pretend_gpus(int count, const std::string& node_name);

}  // namespace coord
