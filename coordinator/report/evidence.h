// What explains a failure: which attempts to look at, and which parts of their files.
#pragma once

#include "coordinator/store/layout.h"

namespace coord {

// Also true for one that was cancelled after a case had failed.
bool has_failed(const Attempt& attempt);

// The last attempt that failed and did not merely carry on after a crash. May be null.
const Attempt* telling_attempt(const Shard& shard);

// The sum over its attempts.
Duration time_taken(const Shard& shard);

struct Excerpt {
  std::string title;
  std::string text;
};

// The end of the output, and what `logs` asks to show. Reads the attempt's folder, so it may block.
std::vector<Excerpt> gather_excerpts(const fs::path& folder, const LogRules& rules,
                                     std::size_t seats);

}  // namespace coord
