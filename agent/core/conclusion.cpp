#include "agent/core/conclusion.h"

#include "common/model/judge.h"

namespace coord {

void end_by_gpu_fault(NodeReport& report, std::string fault) {
  if (!contains(fault, fmt::format("{}Xid ", kAfterTestsXid))) {
    report.ending = Ending::Lost;
    report.blames_node = true;
    report.fault = std::move(fault);
  } else if (report.ending == Ending::Cancelled) {
    report.ending = Ending::Finished;
    report.fault = std::move(fault);
  }
}

void add_gpu_use(NodeReport& report, const Claim& claim, std::string gpu_fault) {
  const GpuUse& use = claim.use;
  report.add(use);
  if (!claim.lost_lease_in.empty()) {
    report.warnings.push_back(
        fmt::format("its lease was removed from {}, and another run took its GPUs or its node "
                    "meanwhile; exclude that folder from whatever cleans up temporary files",
                    claim.lost_lease_in));
  }
  report.warnings.insert(report.warnings.end(), use.warnings.begin(), use.warnings.end());
  if (!gpu_fault.empty() && report.ending != Ending::Refused)
    end_by_gpu_fault(report, std::move(gpu_fault));
}

void add_ranks(NodeReport& report, Launcher launcher, std::vector<RankReport> ranks) {
  report.ranks = std::move(ranks);
  if (launcher == Launcher::Mpi) {
    // Open MPI 5 ends a rank whose peer has gone with MPI_ERR_UNKNOWN, and says so only through
    // mpirun.
    constexpr int kMpiUnknownError = 14;
    for (RankReport& rank : report.ranks)
      rank.lost_peer |= rank.exit && rank.exit->code == kMpiUnknownError;
  } else if (launcher != Launcher::None && report.ranks.front().ended_at) {
    // Such a launcher has no process of its own.
    report.exit = report.ranks.front().exit;
  }
}

bool keeps_files(const Assignment& assignment, const NodeReport& report) {
  const ShardSpec& spec = assignment.spec;
  // One node of several can't tell how the attempt went.
  if (spec.logs.keep_always || assignment.peers.size() > 1) return true;
  // Nor can a node judge metrics.
  if (!spec.metrics.empty()) return true;
  return is_failure(judge(spec, {&report, 1}).outcome) ||
         count_cases(cases_of({&report, 1}), CaseOutcome::Failed) > 0;
}

}  // namespace coord
