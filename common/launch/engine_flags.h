// The flags of `docker run`, `podman run` and `apptainer exec` that shape what a test finds in its
// container.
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
  Strings groups;            // The ids of the user's other groups.
  bool is_root = false;
  bool raises_memlock = true;
};

// NCCL and RDMA pin memory. Podman hands on the agent's limit, and would drop the site's others.
inline constexpr std::string_view kUnlimitedMemlock = "--ulimit=memlock=-1:-1";

// `args` are the shard's, which come after these and may replace most of them.
Strings engine_flags(Engine engine, const Strings& args, const EngineHost& host);

bool chooses_user(const Strings& args);

// Apptainer's containers and privileged ones see every GPU of the node, under the node's numbers.
bool sees_all_gpus(Engine engine, const Strings& args);

// A name that is no path and no URI is one in a registry, as for the other engines.
std::string apptainer_image(const std::string& image);

// All engines read --mount, and Docker --gpus, as a line of CSV.
std::string engine_csv_field(const std::string& text);

}  // namespace coord
