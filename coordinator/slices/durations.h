// The file of `--durations`: a line for each shard, with its seconds, a tab and its id.
#pragma once

#include <map>

#include "common/base/duration.h"
#include "common/base/result.h"

namespace coord {

inline constexpr std::size_t kMaxDurationsBytes = 256 << 20;
// The file's first line starts with these words and the version.
inline constexpr std::string_view kDurationsTitle = "# coord durations, version ";
inline constexpr int kDurationsVersion = 1;

// `name` is the file's, for messages.
Result<std::map<std::string, Duration>> parse_durations(std::string_view text,
                                                        std::string_view name);

}  // namespace coord
