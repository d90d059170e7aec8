// Makes one run directory from those of slices. It gets their events one slice after the other,
// renumbered, so every reader of a run can read it. The slices all seem to start at the same time.
#pragma once

#include "coordinator/history/base_runs.h"
#include "coordinator/slices/slice_set.h"
#include "coordinator/store/run_directory.h"

namespace coord {

// It stands for the shards of the slices that are missing, unfinished or stale.
inline constexpr std::string_view kLackingSlicesId = "(the other slices)";

class MergedRun {
 public:
  explicit MergedRun(RunDirectory directory) : directory_(std::move(directory)) {}

  // Copies their events and their logs. The run is left open, for the checks of the whole.
  Result<> gather(RunStarted start, const std::vector<SliceRun>& slices);
  // Passes over one that the run has already.
  Result<> add_problem(Problem problem);
  // JUnit has only cases to tell of them with, so they also get a shard that never ran.
  Result<> add_faults(const std::vector<Problem>& faults);
  // For slices that had no history of their own to label their failures with.
  Result<> label_failures(const BaseRuns& base);
  Result<> end(std::optional<CoverageSummary> coverage);

  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] const fs::path& folder() const { return directory_.path(); }

 private:
  Result<> record(Entry entry);
  Result<> copy_logs(const SliceRun& slice, NodeIndex first_node, ShardIndex first_shard) const;

  RunDirectory directory_;
  State state_;
  std::set<std::string> problem_texts_;
};

}  // namespace coord
