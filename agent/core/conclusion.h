// How a node's report is completed once the attempt's processes are gone.
#pragma once

#include "agent/core/lease_machine.h"

namespace coord {

// These words in a GPU's fault mean that an Xid which the test caused came first.
inline constexpr std::string_view kAfterTestsXid = ", after ";

// The attempt is Lost, unless its test caused that fault of its GPU.
void end_by_gpu_fault(NodeReport& report, std::string fault);
// `gpu_fault` is the evidence if one of its GPUs has failed.
void add_gpu_use(NodeReport& report, const Claim& claim, std::string gpu_fault);
// Takes the frameworks' accounts of all of this node's ranks.
void add_ranks(NodeReport& report, Launcher launcher, std::vector<RankReport> ranks);
// Whether the files that the test has left go to the coordinator.
bool keeps_files(const Assignment& assignment, const NodeReport& report);

}  // namespace coord
