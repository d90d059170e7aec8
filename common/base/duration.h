// Lengths of time, and how people write them.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "common/base/result.h"

namespace coord {

// A length of time, or a moment as the time since the run (or the agent) began.
using Duration = std::chrono::microseconds;

// Far below the type's limit, so that sums of durations can't overflow.
inline constexpr Duration kLongestDuration = std::chrono::hours(24 * 365 * 10);

// Reads "90", "250ms", "0.5s", "10m", "1h30m" and "2d".
Result<Duration> parse_duration(std::string_view text);

// "0.42s", "12.3s", "10m", "1h30m".
std::string format_duration(Duration duration);

inline double to_seconds(Duration duration) { return static_cast<double>(duration.count()) / 1e6; }

// Clamps to the range of 0 to kLongestDuration; NaN becomes 0.
Duration from_seconds(double seconds);

}  // namespace coord
