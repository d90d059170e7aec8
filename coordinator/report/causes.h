// Failures grouped by cause, so that 200 of them from one missing library read as one.
#pragma once

#include "coordinator/store/layout.h"

namespace coord {

struct Cause {
  std::string text;  // One line, in the words of the first of its shards. Not escaped.
  std::vector<ShardIndex> shards;
  Strings nodes;         // Where any of them failed.
  Strings shared_nodes;  // Where every one of them failed.
  Strings shared_gpus;   // Likewise, as "gpu1:3".
  bool is_soft = false;  // They all may `soft_fail`; such shards are never grouped with others.

  // "all on gpu1:3", "all on gpu1", "on gpu1, gpu2" or "on 14 nodes". Empty if none of them ran.
  [[nodiscard]] std::string place() const;
};

// Each reported shard that failed is in one group. The largest come first, and soft failures last.
// Reads the ends of logs, so it may block.
std::vector<Cause> group_by_cause(const State& state, const fs::path& run_folder);

// What it takes to tell why an attempt failed. It owns its data, so a worker can have it.
struct Clues {
  std::string reason;   // The attempt's or the shard's.
  std::string message;  // Of the first case that failed.
  fs::path log;         // Empty unless it may know better.
  Strings own_names;
};
Clues clues_of(const State& state, const fs::path& run_folder, const Shard& shard,
               const Attempt& attempt);

struct Symptom {
  std::string text;
  std::string key;            // The same for failures with the same cause.
  bool is_from_test = false;  // Otherwise it is only coord's reason, such as an exit code.
};
// Reads the end of the log, so it may block.
Symptom read_symptom(const Clues& clues);

// The line that best says why a program with this output failed. Empty if none looks like an error.
std::string error_line(std::string_view output);

// What is left of a cause without what differs between its victims: their `own_names`, addresses,
// temporary paths and numbers. An assertion keeps its numbers, since they are what it says.
std::string fingerprint(std::string_view cause, const Strings& own_names);

}  // namespace coord
