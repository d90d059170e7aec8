#pragma once

#include <atomic>

#include "common/os/sqlite.h"
#include "coordinator/history/footprints.h"
#include "coordinator/state/state.h"

namespace coord {

// What earlier runs took and how they ended, in one SQLite file. It changes only the order of a
// run and spares it controls, so whatever is wrong with it is a warning.
class History {
 public:
  // An error if `file` holds something else than a database.
  static Result<> refuse_foreign(const std::optional<std::string>& file);
  // Without `file`, the root's own in the user's cache. Only a run may set a damaged file aside.
  // It does without one that stays locked for a second.
  static History load(const std::optional<std::string>& file, const std::string& root,
                      bool may_repair);

  // Gives each shard its forecast. It may be called from any thread.
  void inform(Batch& batch) const;
  // Adds a run, once. A pending signal and the run's deadline end its wait for a lock.
  [[nodiscard]] Result<> record(const State& state) const;
  [[nodiscard]] const std::string& warning() const { return warning_; }

 private:
  Result<> read();
  Result<> read_starts(Database& database);
  [[nodiscard]] bool set_aside() const;
  [[nodiscard]] UnitTimes units_of(const ShardSpec& spec) const;

  fs::path file_;  // Empty: there is none to be had.
  bool is_default_ = false;
  std::map<std::string, Forecast> forecasts_;  // By id.
  Footprints footprints_;
  std::set<std::string> plain_;  // The shards that start fresh and alone.
  std::string warning_;
  // Then no further shard waits for its cases' durations.
  std::shared_ptr<std::atomic<bool>> was_locked_ = std::make_shared<std::atomic<bool>>();
};

}  // namespace coord
