// The copies of workspaces that a node keeps between runs, within a bound.
#pragma once

#include "common/os/files.h"

namespace coord {

// The place of one copy, which no other agent uses or removes while this object lives.
class Shelf {
 public:
  // `key` picks the copy that an earlier run left, unless another run has it now.
  static Result<Shelf> take(const fs::path& cache, const std::string& key);

  [[nodiscard]] const fs::path& folder() const { return folder_; }
  // The folders of the other copies, the last used first.
  [[nodiscard]] std::vector<fs::path> others() const;
  // Removes the others that were used longest ago, until they and `own_bytes` are within the bound.
  void make_room(std::uint64_t own_bytes) const;

 private:
  fs::path folder_;
  Fd lock_;
};

// A private folder on the node's own disk, which outlasts the agent. Empty if there is none.
fs::path default_workspace_cache();

}  // namespace coord
