// For `coord bisect`: runs one shard of an earlier run at other commits, in a copy of its own.
#pragma once

#include "common/os/signals.h"
#include "coordinator/bisect/search.h"
#include "coordinator/cli/options.h"
#include "coordinator/state/state.h"

namespace coord {

// What the search is about.
struct BisectTarget {
  std::string suite;
  std::string shard;
  std::string case_id;      // Empty: the shard as a whole.
  std::string metric;       // Empty: whether it fails.
  std::uint32_t cause = 0;  // As in Attribution. Unless it is 0, other failures count as passes.
};

class CommitRunner {
 public:
  // `top` is the work tree that holds the run's root. No other thread may exist.
  CommitRunner(RunStarted run, BisectTarget target, NodeOptions nodes, fs::path top,
               TempFolder scratch);

  // An error if a signal came, or if no commit could run.
  Result<Probe> probe(const std::string& commit);
  // From now on the case runs after the others of its shard. False if it did so already.
  bool widen() { return !target_.case_id.empty() && !std::exchange(runs_whole_shard_, true); }

  // The signal that ended the search, or 0.
  [[nodiscard]] int signal() const { return signal_; }
  [[nodiscard]] bool has_simulated_gpus() const { return has_simulated_gpus_; }
  // The end of what the last run printed.
  [[nodiscard]] std::string last_output() const;

 private:
  Result<> check_out(const std::string& commit);
  [[nodiscard]] fs::path in_copy(const fs::path& path) const;
  [[nodiscard]] RunCommand command() const;
  Result<> run_in_child();
  [[nodiscard]] Probe read_result();

  RunStarted run_;
  BisectTarget target_;
  NodeOptions nodes_;
  fs::path top_;
  TempFolder scratch_;
  fs::path copy_;
  fs::path manifest_;  // The user's.
  Signals signals_;
  std::string checked_out_;
  bool runs_whole_shard_ = false;
  bool has_simulated_gpus_ = false;
  int signal_ = 0;
};

}  // namespace coord
