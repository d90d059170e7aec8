#pragma once

#include <future>
#include <map>
#include <memory>
#include <set>

#include "common/coverage/part.h"
#include "common/os/worker.h"
#include "coordinator/store/layout.h"
#include "coordinator/workspace/secret_values.h"

namespace coord {

// The coverage of one run. What each shard executed is merged as it ends; then an Analysis for each
// configuration works out what was missed.
class RunCoverage {
 public:
  RunCoverage(fs::path run_folder, Worker& worker, const SecretValues& secrets)
      : run_folder_(std::move(run_folder)), worker_(worker) {
    sums_->secrets = secrets;
  }

  // Before the run: whether its gates can be judged.
  static Result<> check(const RunRules& rules, const CoverageOptions& options);
  // After each of its attempts, and when a run is resumed. It takes a shard only once, and reads
  // its files when they are `written`.
  void absorb(const Shard& shard, const std::shared_future<void>& written);
  [[nodiscard]] std::string input_for(const ShardSpec& task) const;

  // The rest needs the worker to be idle.
  [[nodiscard]] std::vector<ShardSpec> analysis_tasks(const State& state);

  // A merged run calls this in place of `analysis_tasks`, since its slices have run those.
  void take_slices(const State& state, bool are_whole);

  struct Conclusion {
    std::optional<CoverageSummary> summary;  // None if no shard asked for coverage.
    std::vector<Problem> problems;
  };
  // Writes the coverage files, and judges the gate.
  [[nodiscard]] Conclusion conclude(const State& state);

 private:
  // The files of one shard, and the groups that they belong to.
  struct Delivery {
    std::string shard;
    std::vector<fs::path> parts;
    std::string python_group;
    std::string native_group;
  };
  // The worker's, until it is idle.
  struct Sums {
    SecretValues secrets;
    std::map<std::string, Executed> python;  // By group.
    bool relative_paths = false;
    bool was_killed = false;
    SourceCoverage native;
    std::set<std::string> groups_with_data;
    std::map<std::string, std::string> gaps;  // The first of each shard.

    void add(const Delivery& delivery);
  };

  // None if the shard has no coverage, or was taken before.
  std::optional<Delivery> take(const Shard& shard);
  void take_the_rest(const State& state);
  [[nodiscard]] std::map<std::string, std::string> gaps_by_shard(const State& state) const;
  // Returns what went wrong.
  Strings add_analyses(const State& state, SourceCoverage& sources) const;
  [[nodiscard]] Result<> write_python_file(const fs::path& root) const;

  fs::path run_folder_;
  Worker& worker_;
  std::set<std::string> taken_;
  std::set<ShardIndex> companies_taken_;    // The members of each have its data in common.
  std::map<std::string, ShardSpec> tasks_;  // By group.
  std::set<std::string>
      test_groups_;  // These must have data. A server may have nothing to measure.
  std::map<std::string, std::string> inputs_;  // Of the tasks that count, by id.
  bool lacks_slices_ = false;
  std::shared_ptr<Sums> sums_ = std::make_shared<Sums>();
};

}  // namespace coord
