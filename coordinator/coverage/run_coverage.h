#pragma once

#include <memory>

#include "common/model/coverage_executed.h"
#include "common/os/worker.h"
#include "coordinator/store/layout.h"

namespace coord {

// The coverage of one run. What each attempt executed is merged as it arrives; at the end an
// Analysis for each configuration works out what was missed.
class RunCoverage {
 public:
  RunCoverage(fs::path run_folder, Worker& worker)
      : run_folder_(std::move(run_folder)), worker_(worker) {}

  // Before the run: whether its gates can be judged.
  static Result<> check(const RunRules& /*rules*/, const CoverageOptions& /*options*/) {
    return {};
  }
  // Also for the attempts of a resumed run that had ended before, in the order of their ids.
  void absorb(const Shard& shard, const Attempt& attempt);

  // The rest needs the worker to be idle.
  [[nodiscard]] std::vector<ShardSpec> analysis_tasks(const State& state) const;
  [[nodiscard]] std::string input_for(const ShardSpec& task) const;

  struct Conclusion {
    std::optional<CoverageSummary> summary;  // None if no shard asked for coverage.
    std::vector<Problem> problems;
  };
  // Writes the coverage files.
  [[nodiscard]] Conclusion conclude(const State& state) const;

 private:
  struct Group {
    ShardSpec task;
    std::shared_ptr<Executed> executed = std::make_shared<Executed>();
  };

  [[nodiscard]] Strings shards_without_data(const State& state) const;

  fs::path run_folder_;
  Worker& worker_;
  std::map<std::string, Group> groups_;  // By configuration.
  std::set<AttemptId> measured_;
};

}  // namespace coord
