// A shard's result beside those of earlier runs.
#pragma once

#include "coordinator/report/causes.h"
#include "coordinator/state/state.h"

namespace coord {

struct TrackRecord {
  std::size_t runs = 0;             // Earlier ones, as far as they are remembered.
  std::size_t failed_in_a_row = 0;  // Of those, the latest.
  std::size_t flaky_runs = 0;  // Of those: passes on a retry, and lone failures between passes.
  // It failed now, and the base's last run didn't, or not in this way.
  bool is_new_failure = false;

  // One lone failure may have been a bug that was mended.
  [[nodiscard]] bool is_flaky() const { return flaky_runs > 1; }
};

// None without history.
std::optional<TrackRecord> track_record_of(const Shard& shard);
// "new", "known: as in the last 3 runs" or "flaky in 2 of the last 9 runs". May be empty.
std::string track_remark(const Shard& shard);

// "last passed at 1a2b3c4d5e, first failed at 6f7a8b9c0d; owned by @io". May be empty.
std::string origin_of(const Attribution& failure);
// The same, as far as the cause's cases agree.
std::string origin_of(const State& state, const Cause& cause);

// Whether the history gave any failure a label other than `unknown`.
bool has_labels(const State& state);
// "1 new failure, 5 known, against main at 1a2b3c4d5e". Empty without labels.
std::string label_counts(const State& state);

// For the shards that took far longer than in the base's last runs, the worst first.
Strings slower_lines(const State& state);

}  // namespace coord
