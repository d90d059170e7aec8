// A shard's result beside those of earlier runs.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

struct TrackRecord {
  std::size_t runs = 0;             // Earlier ones, as far as they are remembered.
  std::size_t failed_in_a_row = 0;  // Of those, the latest.
  std::size_t flaky_runs = 0;  // Of those: passes on a retry, and lone failures between passes.
  // It failed now, and the last time it didn't, or not in these cases.
  bool is_new_failure = false;

  // One lone failure may have been a bug that was mended.
  [[nodiscard]] bool is_flaky() const { return flaky_runs > 1; }
};

// None without history.
std::optional<TrackRecord> track_record_of(const Shard& shard);
// "new", "known: as in the last 3 runs" or "flaky in 2 of the last 9 runs". May be empty.
std::string track_remark(const Shard& shard);

}  // namespace coord
