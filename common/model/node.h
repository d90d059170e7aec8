#pragma once

#include <cstdint>
#include <vector>

#include "common/base/fields.h"
#include "common/base/text.h"

namespace coord {

struct Gpu {
  std::string id;  // What CUDA_VISIBLE_DEVICES gets.
  std::string uuid;
  std::string model;
  std::int64_t memory_mib = 0;  // 0: unknown.

  COORD_FIELDS(id, uuid, model, memory_mib)
};

struct GpuInventory {
  std::vector<Gpu> gpus;
  bool simulated = false;
  // Why there are no GPUs, or fewer than the node should have.
  std::string note;
  // The node has GPUs that it can't use, so --allow-unfit doesn't excuse their lack.
  bool faulty = false;

  COORD_FIELDS(gpus, simulated, note, faulty)
};

struct NodeInfo {
  std::string name;
  std::string address;  // Where other nodes reach it.
  std::string network;  // Equal on nodes that share a loopback interface.
  Strings labels;
  int cpus = 1;
  GpuInventory inventory;

  COORD_FIELDS(name, address, network, labels, cpus, inventory)
};

}  // namespace coord
