// Picks one slice's shards from the planner's batches. The division needs the shards of all suites,
// so tests are held back until each suite's items have been found.
#pragma once

#include <set>

#include "coordinator/state/events.h"

namespace coord {

class Slicer {
 public:
  explicit Slicer(Slice slice) : slice_(std::move(slice)) {}

  // Leaves in the batch only what every slice runs: the tasks that find shards, and the suites that
  // those tasks need. The planner's first batch must come first.
  void hold_back(Batch& batch);

  struct Choice {
    std::vector<ShardSpec> shards;
    SliceFinished account;  // Without the suites.
  };
  // Call it once, when no task is left. It reads the test files under `root`.
  Choice choose(const std::string& root);

 private:
  // With all that those suites need in turn.
  [[nodiscard]] std::set<std::string> with_their_needs(std::set<std::string> suites) const;

  Slice slice_;
  std::map<std::string, std::set<std::string>> needs_;  // By suite.
  std::set<std::string> needed_by_tasks_;
  std::vector<ShardSpec> held_;
  Strings shared_;
};

}  // namespace coord
