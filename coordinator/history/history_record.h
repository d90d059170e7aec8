// What one run teaches about a shard.
#pragma once

#include "coordinator/history/run_log.h"
#include "coordinator/state/state.h"

namespace coord {

struct HistoryRecord {
  struct Timing {
    std::string model;
    Duration time{};              // Of the whole shard in one process.
    bool is_exact = true;         // A failure may have cut it short.
    bool is_crowded = false;      // Neighbours may have drawn it out.
    bool may_be_partial = false;  // The framework's arguments may have left cases out.
    std::int64_t peak_mib = 0;
    std::string cases;  // For each: its outcome's first letter, microseconds, a space, its id, NUL.
  };

  ShardEntry entry;
  std::optional<Timing> timing;
  bool needs_plain_start = false;
  std::optional<std::string> skips;  // As in Forecast, each ending in NUL. None if it can't tell.
};

// None for a shard that didn't run.
std::optional<HistoryRecord> record_of(const State& state, const Shard& shard);
// The texts in a list whose elements each end in NUL.
Strings texts_in(std::string_view bytes);

// Reads Timing::cases, and passes over what is damaged.
UnitTimes units_from(Framework framework, std::string_view cases);

}  // namespace coord
