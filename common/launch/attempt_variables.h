// The variables that coord gives an attempt and its ranks, whatever their framework.
#pragma once

#include "common/launch/gpu_vendors.h"
#include "common/launch/variables.h"
#include "common/model/attempt.h"

namespace coord {

// What is settled only on the node.
struct NodeValues {
  NodeFolders folders;
  std::string name;
  std::string tmp;
  std::vector<int> ports;  // As many as ports_needed says.
  std::string interface;   // That of the node's address. Empty if it is unknown.
};

// One for each of the shard's, then one for NCCL if it has GPUs, and then one for a launcher.
std::size_t ports_needed(const ShardSpec& spec);
// True if all of its nodes share a loopback interface.
bool is_on_one_host(const Assignment& assignment);
int global_rank(const Assignment& assignment, int local_rank);

// For all of its processes on one node, `before` and `after` too.
VariableChanges attempt_variables(const Assignment& assignment, const NodeValues& node);
// `vendor` is the node's.
VariableChanges gpu_variables(const ShardSpec& spec, const std::vector<Gpu>& gpus,
                              const GpuVendor& vendor, bool simulated);

// As text, since a script learns them only as it runs.
struct RankValues {
  std::string rank;
  std::string local_rank;
  std::string master_port;
};
VariableChanges rank_variables(const Assignment& assignment, const RankValues& values);

}  // namespace coord
