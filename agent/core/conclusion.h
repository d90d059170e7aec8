// How a node's report is completed once the attempt's processes are gone.
#pragma once

#include "agent/core/lease_machine.h"

namespace coord {

// `gpu_fault` is the evidence if one of its GPUs has failed, which makes the attempt Lost.
void add_gpu_use(NodeReport& report, const Claim& claim, std::string gpu_fault);
// Takes the frameworks' accounts of all of this node's ranks.
void add_ranks(NodeReport& report, Launcher launcher, std::vector<RankReport> ranks);
// Whether the files that the test has left go to the coordinator.
bool keeps_files(const Assignment& assignment, const NodeReport& report);

}  // namespace coord
