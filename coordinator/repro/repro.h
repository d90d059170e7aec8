#pragma once

#include <vector>
#include "common/base/result.h"
#include "common/launch/gpu_vendors.h"

#include "common/model/run_rules.h"

namespace coord {

// A shard as it is to run again on this machine.
struct Repro {
  ShardSpec spec;
  NodeRules rules;
  std::string root;
  std::string old_root;  // That of the run.
  int gpus = 0;
  bool simulated = false;
  std::string gpu_model;  // Empty if it never had a GPU.
  Strings gpu_uuids;      // Those that it had.
  const GpuVendor* vendor = &kNvidia;
  int attempt = 1;
  std::uint32_t hash_seed = 1;
  std::vector<int> ports;  // For `ports`, then NCCL, and then MASTER_PORT.
  std::vector<int> service_ports;
  Strings notes;  // What will differ from the run.
};

// A POSIX shell script that does what an agent did for the shard, and exits as the test does. It
// names secrets, and takes their values from its environment. `arguments` go to the test.
Result<std::string> repro_script(const Repro& repro, const Strings& arguments);

// Shell that runs `script` in the shard's container, with the flags that an agent gives the engine.
std::string container_line(const Repro& repro, const std::string& script);

}  // namespace coord
