// A node and its GPUs: what they are, and what state they are in.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/base/fields.h"
#include "common/base/text.h"

namespace coord {

// CUDA's compute capability. 0.0: unknown.
struct Capability {
  int major = 0;
  int minor = 0;

  auto operator<=>(const Capability&) const = default;
  COORD_FIELDS(major, minor)
};

// How two GPUs reach each other, from worst to best.
enum class GpuLink { System, NumaNode, HostBridge, Switches, Switch, Board, NvLink };
COORD_ENUM_NAMES(GpuLink, "system", "numa_node", "host_bridge", "switches", "switch", "board",
                 "nvlink")

struct MigInstance {
  std::string parent_uuid;
  int gpu_instance = 0;
  int compute_instance = 0;

  COORD_FIELDS(parent_uuid, gpu_instance, compute_instance)
};

inline constexpr std::string_view kDefaultVendor = "nvidia";

struct Gpu {
  std::string id;  // What its vendor's variable, such as CUDA_VISIBLE_DEVICES, gets.
  std::string uuid;
  std::string model;
  std::int64_t memory_mib = 0;  // 0: unknown.
  Capability capability;
  std::optional<MigInstance> mig;
  // To each GPU of the inventory, by its place there. One that is missing counts as System.
  std::vector<GpuLink> links;
  std::string fault;          // Why it is quarantined from the start.
  bool is_exclusive = false;  // Its compute mode allows one process at a time.

  std::string vendor{kDefaultVendor};
  std::string device_file;       // Where its vendor gives containers such files.
  std::int64_t display_mib = 0;  // What a desktop on it used at the start.
  std::string warning;           // Of its health. It is used all the same.

  COORD_FIELDS(id, uuid, model, memory_mib, capability, mig, links, fault, is_exclusive, vendor,
               device_file, display_mib, warning)
};

struct GpuInventory {
  std::vector<Gpu> gpus;
  bool simulated = false;
  // Why there are no GPUs, or fewer than the node should have.
  std::string note;
  // The node has GPUs that it can't even list, so neither --allow-unfit nor `gpus: all` may
  // pass over their lack.
  bool faulty = false;
  std::string driver;  // Its version.

  COORD_FIELDS(gpus, simulated, note, faulty, driver)
};

struct NodeInfo {
  std::string name;
  std::string address;  // Where other nodes reach it.
  std::string network;  // Equal on nodes that share a loopback interface.
  std::string host;     // Equal on nodes that share a kernel.
  Strings labels;
  int cpus = 1;
  GpuInventory inventory;
  // These limit only how many shards share its GPUs. 0: unknown.
  int cpu_quota = 0;
  std::int64_t memory_mib = 0;

  COORD_FIELDS(name, address, network, host, labels, cpus, inventory, cpu_quota, memory_mib)
};

inline constexpr std::size_t kMaxInventoryBytes = 64 << 20;

enum class GpuState {
  Ok,
  Leased,  // Another run holds it, or waits for it. An attempt can queue up behind that.
  Busy,    // Its memory is in use, by others or by what a test left.
  Quarantined,
};
COORD_ENUM_NAMES(GpuState, "ok", "leased", "busy", "quarantined")

struct GpuStatus {
  GpuState state = GpuState::Ok;
  std::string reason;
  int overdrawn = 0;  // The share that is in use beyond what its attempts have reserved.

  bool operator==(const GpuStatus&) const = default;
  COORD_FIELDS(state, reason, overdrawn)
};

// What a node's agent sees of it, apart from this run's own attempts.
struct NodeStatus {
  std::vector<GpuStatus> gpus;
  std::string shared_with;   // Another run that has work here.
  bool taken_alone = false;  // That work is `exclusive`.

  std::string shortage;  // What it has run out of. It takes no work until that is back.
  bool operator==(const NodeStatus&) const = default;
  COORD_FIELDS(gpus, shared_with, taken_alone, shortage)
};

}  // namespace coord
