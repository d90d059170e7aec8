#pragma once

#include "coordinator/plan/plan.h"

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
  enum class Fate { Invalid, Elsewhere, Unselected, Skipped, Runs };

  // What has become of the entry's items so far.
  struct Tally {
    std::vector<bool> is_excluded;
    std::vector<bool> has_target;
    bool passed_over = false;
  };

  // A `run` suite without `each`.
  [[nodiscard]] bool is_one_shard() const;
  [[nodiscard]] Unexpanded unexpanded() const;
  [[nodiscard]] bool may_be_selected() const;
  bool is_unchanged(const Strings& if_changed);
  // Why none of the entry's shards runs, or empty.
  std::string reason_to_skip_all();
  // What must be shipped for it, even if git ignores it.
  void note_cargo(const ShardSpec& spec);
  void leave_unexpanded(const std::string& reason, Batch& batch);

  // The cases that its discovery must list.
  [[nodiscard]] CaseQuery case_query() const;
  void choose_cases(Items& items);
  void add_arguments(ShardSpec& spec);
  Items items_of(const Findings& findings, bool complete);
  Items read_listing(const std::string& text, bool complete);
  void add_shards(const Items& items, Batch& batch, const std::vector<NodeInfo>& nodes = {});
  // Without a target: the items that have found none.
  void add_shards_at(const SweepTarget* target, const Items& items, Tally& tally, Batch& batch);
  [[nodiscard]] bool has_room() const;
  bool claim_id(const std::string& id, Position at);
  Fate add_shard(const SweepTarget* target, const Items& items, std::size_t index, bool is_brought,
                 Batch& batch);
  void report_gaps(const Items& items, Batch& batch) const;

  Plan& plan_;
  const Suite& suite_;
  SuiteProgress& progress_;
  ShardMaker maker_;
  Draft entry_;
  double mean_bytes_ = 0;  // Of its items.
};

}  // namespace coord::manifest
