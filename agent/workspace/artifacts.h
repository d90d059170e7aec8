// The files that an attempt leaves, as `logs` describes them. All of this may block.
#pragma once

#include <map>

#include "common/model/shard.h"
#include "common/os/files.h"

namespace coord {

// The size and time of each file that `logs.collect` matches.
using Snapshot = std::map<std::string, std::pair<std::uintmax_t, fs::file_time_type>>;

Snapshot take_snapshot(const fs::path& cwd, const LogRules& rules);

struct Artifact {
  fs::path file;
  std::string name;                   // As if it lay in $COORD_OUT.
  std::optional<std::uint64_t> size;  // When it was found. No more than this is sent.
};

// What is in `out`, and what has changed in `cwd` since `before`, less what `logs.drop` names. The
// smallest come first.
std::vector<Artifact> find_artifacts(const fs::path& cwd, const fs::path& out,
                                     const LogRules& rules, const Snapshot& before);

}  // namespace coord
