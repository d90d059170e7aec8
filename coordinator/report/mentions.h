// The lines of source that a failure points at.
#pragma once

#include "common/model/shard.h"
#include "common/os/files.h"

namespace coord {

struct Mention {
  std::string file;
  int line = 0;

  bool operator==(const Mention&) const = default;
};

// The places that a traceback or a compiler-like message names, the most telling first.
std::vector<Mention> mentions_in(std::string_view text);

// A line of the test's own file, rather than of the code that it calls.
std::optional<Mention> locate(const fs::path& root, const ShardSpec& spec, std::string_view text);

}  // namespace coord
