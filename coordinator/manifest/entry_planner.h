#pragma once

#include "coordinator/manifest/plan.h"

namespace coord::manifest {

// Plans one matrix entry of one suite.
class EntryPlanner {
 public:
  EntryPlanner(Plan& plan, std::size_t suite_index, std::size_t entry_index);

  // Checks the entry's keys, and notes whether it may have shards that run.
  void survey();

  // Adds the entry's shards to `batch`, or the task that finds them. True if it was a task.
  bool start(bool runs_no_test, Batch& batch);
  void expand(const Findings& findings, bool complete, Batch& batch);
  // Its items will never be known.
  void give_up();

 private:
  enum class Fate { Invalid, Unselected, Skipped, Runs };

  [[nodiscard]] Unexpanded unexpanded() const;
  [[nodiscard]] bool may_be_selected() const;
  // Why none of the entry's shards runs, or empty.
  std::string reason_to_skip_all();
  void leave_unexpanded(const std::string& reason, Batch& batch);

  Items read_listing(const std::string& text, bool complete);
  void add_shards(const Items& items, Batch& batch);
  bool claim_id(const Items& items, std::size_t index);
  Fate add_shard(const Items& items, std::size_t index, bool is_brought, Batch& batch);
  void report_gaps(const Items& items, Batch& batch) const;

  Plan& plan_;
  const Suite& suite_;
  SuiteProgress& progress_;
  ShardMaker maker_;
  Draft entry_;
};

}  // namespace coord::manifest
