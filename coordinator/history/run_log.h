// The history's tables of runs: what each one tested, at which commit, and how that ended.
#pragma once

#include <unordered_map>

#include "common/model/metrics.h"
#include "common/os/sqlite.h"
#include "coordinator/history/packed_results.h"

namespace coord {

struct LoggedRun {
  std::int64_t number = 0;  // In the order of logging.
  std::string name;
  std::string commit;  // This and the branch are empty outside git, and for runs of version 1.
  std::string branch;
  std::string fork;  // Where its commit left the base, if that was known.
  std::string manifest;
  std::int64_t commit_time = 0;  // Both in seconds since 1970.
  std::int64_t time = 0;
  bool is_dirty = false;
  bool is_complete = false;  // No filter or stop kept a shard of its manifest from running.
  bool is_on_base = false;
  bool is_simulated = false;
  std::string settings;  // A digest of its --var flags. Empty without any.
};

// The durations of a shard, or the values of one of its metrics, on one model of GPU.
struct SeriesName {
  std::string metric;  // Empty: durations.
  std::string model;
  std::string unit;
  Better better = Better::Lower;
  // For a point of a scaling curve: the curve's label, the matrix's key, and the point's value.
  std::string curve;
  std::string over;
  std::string size;
};

struct LoggedSeries : SeriesName {
  std::uint32_t number = 0;
  std::uint32_t shard = 0;
};

struct LoggedShard {
  std::uint32_t number = 0;
  std::string cases;  // For unpack_case_names.
};
using LoggedShards = std::unordered_map<std::string, LoggedShard>;  // By id.

// What one run has to log of a shard.
struct ShardEntry {
  struct CaseEntry {
    std::string id;
    CaseResult result;
    double wasted_gpu_seconds = 0;
  };
  std::string id;
  std::optional<CaseResult::Kind> whole;  // None if it ran only some of its cases.
  std::vector<CaseEntry> cases;
  std::vector<std::pair<SeriesName, double>> measures;
};

// Temporary tables hide none in the file, and leave that as it is.
Result<> create_run_log(Database& database, bool is_temporary);

Result<std::vector<LoggedRun>> read_runs(Database& database);  // By number.
Result<LoggedShards> read_shards(Database& database);
Result<std::vector<LoggedSeries>> read_series(Database& database);
Result<RunOutcomes> read_outcomes(Database& database, const LoggedRun& run);
Result<RunMeasures> read_measures(Database& database, const LoggedRun& run);

// Adds runs, inside a transaction.
class RunLogger {
 public:
  static Result<RunLogger> open(Database& database);

  void add(const ShardEntry& entry);
  // Stores what was added as one run. That replaces an earlier one of its name.
  Result<> finish(const LoggedRun& run);

 private:
  explicit RunLogger(Database& database) : database_(&database) {}
  void add_cases(const ShardEntry& entry, LoggedShard& shard);
  std::uint32_t number_of(std::uint32_t shard, const SeriesName& name);
  Result<> store_names();

  Database* database_;
  LoggedShards shards_;
  std::unordered_map<std::string, std::uint32_t> series_;
  std::uint32_t last_shard_ = 0;
  std::uint32_t last_case_ = 0;
  std::uint32_t last_series_ = 0;

  // Of the run that is being added.
  std::vector<const LoggedShards::value_type*> seen_;
  std::vector<LoggedSeries> measured_;
  RunOutcomes outcomes_;
  RunMeasures measures_;
};

// Forgets old runs, and the names that no run has any more.
Result<> trim_run_log(Database& database);
// A tenth of the runs, branches' first. False if there was only one.
Result<bool> forget_some_runs(Database& database);

}  // namespace coord
