#pragma once

#include <unordered_set>

#include "common/model/shard.h"
#include "coordinator/manifest/disk.h"
#include "coordinator/manifest/glob_index.h"

namespace coord::manifest {

// Which files the suites account for, so that forgotten tests can be named.
class Claims {
 public:
  // Its file, and those that its command names.
  void add(const ShardSpec& shard);
  // All that a glob or a folder covers, for a suite whose files aren't known one by one.
  void add_target(const std::string& glob);

  [[nodiscard]] Strings unclaimed(const fs::path& root, const Disk& disk) const;

 private:
  void add_words(std::string_view text);

  std::unordered_set<std::string> files_;
  std::unordered_set<std::string> targets_;
};

}  // namespace coord::manifest
