#pragma once

#include <atomic>

#include "coordinator/history/base_runs.h"
#include "coordinator/history/footprints.h"
#include "coordinator/state/state.h"

namespace coord {

// What earlier runs took and how they ended, in one SQLite file. It orders a run, spares it
// controls and labels its failures, but decides no verdict. So whatever is wrong with it is a
// warning.
class History {
 public:
  // An error if `file` holds something else than a database.
  static Result<> refuse_foreign(const std::optional<std::string>& file);
  // Only a run may set a damaged file aside. It does without one that stays locked for a second.
  static History load(const RunStarted& run, bool may_repair);

  // Gives each shard its forecast. It may be called from any thread.
  void inform(Batch& batch) const;
  // Adds a run, once. A pending signal and the run's deadline end its wait for a lock.
  [[nodiscard]] Result<> record(const State& state) const;
  [[nodiscard]] const std::string& warning() const { return warning_; }
  // Null unless it was loaded.
  [[nodiscard]] std::shared_ptr<const BaseRuns> base() const { return base_; }

 private:
  Result<> read(const RunStarted& run);
  void inform(ShardSpec& spec) const;
  [[nodiscard]] LoggedRun describe(const State& state) const;
  Result<> read_starts(Database& database);
  [[nodiscard]] bool set_aside() const;
  [[nodiscard]] UnitTimes units_of(const ShardSpec& spec) const;

  fs::path file_;  // Empty: there is none to be had.
  bool is_default_ = false;
  std::map<std::string, Forecast> forecasts_;  // By id.
  std::shared_ptr<const BaseRuns> base_;
  bool seeks_failures_ = false;
  Footprints footprints_;
  std::set<std::string> plain_;  // The shards that start fresh and alone.
  std::string warning_;
  // Once the file has been found locked, no further shard waits to read its cases' durations.
  std::shared_ptr<std::atomic<bool>> was_locked_ = std::make_shared<std::atomic<bool>>();
};

}  // namespace coord
