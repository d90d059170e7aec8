// What one run teaches about a shard.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

struct HistoryRecord {
  struct Timing {
    std::string model;
    Duration time{};          // Of the whole shard in one process.
    bool is_exact = true;     // A failure may have cut it short.
    bool is_crowded = false;  // Neighbours may have drawn it out.
    std::int64_t peak_mib = 0;
    std::string cases;  // For each: its outcome's first letter, microseconds, a space, its id, NUL.
  };

  char verdict = 'p';        // As in Forecast::verdicts.
  std::string failed_cases;  // Each ends in NUL.
  std::optional<Timing> timing;
  bool needs_plain_start = false;
  std::optional<std::string> skips;  // As in Forecast, each ending in NUL. None if it can't tell.
};

// None for a shard that didn't run.
std::optional<HistoryRecord> record_of(const State& state, const Shard& shard);
// Reads Timing::cases, and passes over what is damaged.
UnitTimes units_from(Framework framework, std::string_view cases);

}  // namespace coord
