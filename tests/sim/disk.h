#pragma once

#include "coordinator/state/state.h"
#include "tests/sim/world.h"

namespace coord::sim {

// The journal, which outlasts its coordinators.
class Disk {
 public:
  // With `as_text`, replay goes through a real journal file, which costs more than all the rest.
  Disk(World& world, bool as_text) : world_(world), as_text_(as_text) {}

  void append(std::vector<Entry> entries);
  void sync(std::size_t length);
  // The log of a test that failed is synced, with all that came before it.
  void store_failure(std::string shard) { stored_failures_.insert(std::move(shard)); }
  // Loses some of what was not synced.
  void lose_power();
  [[nodiscard]] State replay() const;

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  // The shards of which a failure has been synced, and so acknowledged.
  [[nodiscard]] const std::set<std::string>& stored_failures() const { return stored_failures_; }

 private:
  World& world_;
  bool as_text_;
  std::vector<Entry> entries_;
  std::size_t synced_ = 0;
  Strings ids_;
  std::map<AttemptId, ShardIndex> attempts_;
  std::map<AttemptId, ShardIndex> single_node_attempts_;
  std::set<std::string> stored_failures_;
};

}  // namespace coord::sim
