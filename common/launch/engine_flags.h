// The flags of `docker run` and `podman run` that shape what a test finds in its container.
#pragma once

#include "common/base/text.h"
#include "common/launch/gpu_vendors.h"
#include "common/model/container.h"

namespace coord {

// What is settled only on the node.
struct EngineHost {
  std::string user;      // "uid:gid".
  std::string shm_size;  // With its unit.
  const GpuVendor* vendor = &kNvidia;
  // By UUID, since the engine's numbers need not be the inventory's, or as their device files.
  Strings gpus;
  std::string device_group;  // The id of the group that may open such files. May be empty.
};

// `args` are the shard's, which come after these and may replace most of them.
Strings engine_flags(Engine engine, const Strings& args, const EngineHost& host);

// A privileged container sees every GPU of the node, under the node's numbers.
bool sees_all_gpus(const Strings& args);

// Both engines read --mount, and Docker --gpus, as a line of CSV.
std::string engine_csv_field(const std::string& text);

}  // namespace coord
