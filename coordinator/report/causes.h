// Failed cases grouped by cause, so that 200 of them from one missing library read as one.
#pragma once

#include "coordinator/report/failed_cases.h"
#include "coordinator/store/layout.h"

namespace coord {

struct Cause {
  struct Victim {
    ShardIndex shard = 0;
    FailedCase failure;
  };
  static constexpr std::size_t kVictimsKept = 50;

  std::string text;             // One line, in the words of the first of its cases. Not escaped.
  std::size_t count = 0;        // Of its cases.
  std::vector<Victim> victims;  // The first of those.
  std::vector<ShardIndex> shards;
  Strings nodes;         // Where any of them failed.
  Strings shared_nodes;  // Where every one of them failed.
  Strings shared_gpus;   // Likewise, as "gpu1:3".
  bool is_soft = false;  // They all may `soft_fail`; such shards are never grouped with others.

  Label label = Label::Unknown;  // Nor are cases with different labels.

  // "all on gpu1:3", "all on gpu1", "on gpu1, gpu2" or "on 14 nodes". Empty if none of them ran.
  [[nodiscard]] std::string place() const;
};

// Each failed case of a reported shard is in one group, unless it is a known failure. New ones come
// first, the largest first among equals, and soft failures last. Reads the ends of logs, so it may
// block.
std::vector<Cause> group_by_cause(const State& state, const fs::path& run_folder);

// What it takes to tell why a case failed. It owns its data, so a worker can have it.
struct Clues {
  std::string reason;  // The attempt's or the shard's.
  Case failed;         // Empty if the case's message doesn't explain the failure.
  fs::path log;        // Empty unless the log may explain the failure better.
  Strings own_names;
};
Clues clues_of(const State& state, const fs::path& run_folder, const Shard& shard,
               const FailedCase& failure);

struct Symptom {
  std::string text;
  std::string key;            // The same for failures with the same cause.
  bool is_from_test = false;  // Otherwise it is only coord's reason, such as an exit code.
};
// Reads the end of the log, so it may block.
Symptom read_symptom(const Clues& clues);

}  // namespace coord
