// Finds this node's GPUs, and describes them for `coord gpus`.
#pragma once

#include "agent/gpu/driver_child.h"
#include "common/model/gpu_sample.h"
#include "common/model/node.h"

namespace coord {

// The hidden argument that makes coord-agent answer questions about the GPUs on its standard input.
inline constexpr std::string_view kReadDriverArgument = "--read-nvml";
int answer_driver_questions();

// This node's GPUs, read by a child process, so that a bad driver can't take the agent down.
// The child lives on if there are any, since the library may take long to start.
GpuInventory find_gpus(DriverChild& child);

// The output of `coord gpus`. They look at the GPUs for their states, and block.
std::string inventory_as_text(const GpuInventory& inventory, DriverChild& child);
std::string inventory_as_json(const GpuInventory& inventory, DriverChild& child);

// "pid 4242 (python3, user alice), pid 77": only the pid where /proc doesn't know it.
std::string describe_holders(const std::vector<GpuProcess>& processes);

}  // namespace coord
