#pragma once

#include <vector>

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
  int attempt = 1;
  std::vector<int> ports;  // For `ports`, and then MASTER_PORT.
  Strings notes;           // What will differ from the run.
};

}  // namespace coord
