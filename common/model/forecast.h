// What earlier runs say of a shard, and how its cases are shared out. None of it can change a
// verdict.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "common/base/duration.h"
#include "common/base/fields.h"
#include "common/base/text.h"

namespace coord {

// The cases that stay together in a split, by name: a class, or one case that is in none.
using UnitTimes = std::vector<std::pair<std::string, Duration>>;

inline constexpr std::size_t kFailedCasesKept = 100;

struct Forecast {
  // By GPU model; without GPUs, under "". For a task: of the longest shard that it will find.
  std::map<std::string, Duration> times;
  // Its last verdicts on the base, the latest last: p(assed), f(ailed) or (fla)k(y).
  std::string verdicts;
  Strings failed_cases;                        // The first of those that fail on the base.
  std::map<std::string, Duration> base_times;  // The longest of its last few there, by model.
  double failure_chance = 0;  // A weight, and 0 unless the run has --order failures.
  UnitTimes units;            // Only for `split`.
  Strings skips;              // Digests of the skips that happen in a fresh process too.
  // What it has used of a GPU, for `coord plan`.
  std::optional<std::int64_t> peak_gpu_mib;
  int gpu_load = 0;
  bool starts_plain = false;              // A warm start or company has failed it.
  std::optional<Duration> service_start;  // Until its server is ready.

  [[nodiscard]] bool empty() const {
    return times.empty() && verdicts.empty() && units.empty() && !service_start;
  }
  COORD_FIELDS(times, verdicts, failed_cases, units, skips, peak_gpu_mib, gpu_load, service_start,
               starts_plain, base_times, failure_chance)
};

// Which of a shard's cases a part of it takes.
struct CaseShare {
  Strings units;         // One that the shard no longer has is passed over.
  bool is_rest = false;  // It takes every case that is in none of `units`.

  COORD_FIELDS(units, is_rest)
};

inline constexpr int kSplitAuto = -1;

}  // namespace coord
