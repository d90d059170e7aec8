// The results of the base's runs and of this branch's earlier ones, and what they say of a shard.
#pragma once

#include "coordinator/history/checkout.h"
#include "coordinator/history/labels.h"

namespace coord {

class BaseRuns {
 public:
  // `database` is null without a history.
  static Result<std::shared_ptr<const BaseRuns>> read(Database* database, const RunStarted& run);

  [[nodiscard]] const Checkout& checkout() const { return checkout_; }
  // "main at 1a2b3c4d5e". Empty outside git.
  [[nodiscard]] std::string describe() const;

  // Its verdicts, failed cases and times on the base.
  void inform(ShardSpec& spec) const;
  // From 0 to 1: how often the shard has broken on the base, and whether it broke on this branch.
  [[nodiscard]] double chance_of_breaking(const ShardSpec& spec) const;
  // Fills in all but the causes, which `failures` has, and the owners. Blocks.
  void attribute(const ShardSpec& spec, Attributions& failures) const;

 private:
  // Of a shard's recent runs on the base.
  struct Summary {
    std::string verdicts;  // As in Forecast.
    float runs = 0;        // Those after a pass. Older ones weigh less.
    float breaks = 0;
    std::map<std::string, Duration> times;
  };
  using Outcomes = std::vector<RunOutcomes>;

  BaseRuns(const RunStarted& run, std::vector<LoggedRun> runs);
  Result<> read_results(Database& database);
  Result<> read_times(Database& database);
  void summarise();
  [[nodiscard]] Precedent precedent_for(const TestSource& source) const;
  // The ids of the cases whose last result in `outcomes` is a failure.
  [[nodiscard]] static Strings failing_cases(const LoggedShard& shard, const Outcomes& outcomes,
                                             const std::vector<bool>& has_failed);

  Checkout checkout_;
  std::string head_;
  std::string manifest_;
  bool counts_known_;  // A failure of the base's last run would stop this one.
  LoggedShards shards_;
  Outcomes before_;  // As in Lineage.
  Outcomes after_;
  Outcomes own_;
  std::vector<Summary> summaries_;  // By shard.
  std::vector<bool> has_failed_;    // By case: in any of those runs.
};

}  // namespace coord
