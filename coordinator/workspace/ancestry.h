// Where the checked-out commit stands to its base, as far as the clone and the CI's variables tell.
#pragma once

#include "common/base/text.h"
#include "common/os/files.h"

namespace coord {

struct Ancestry {
  std::string head;  // Empty outside git.
  std::string branch;
  Strings base_branches;  // One, or else the usual names of a default branch.
  // The base's last commit that `head` has. Empty if the clone can't tell.
  std::string fork;
  std::optional<std::int64_t> fork_time;
  Strings base_line;  // The base's commits, each before its parents: those past the fork, and then
                      // the fork's own.
  // `head` and its ancestors since the fork, and the parents that a shallow clone only names.
  Strings own_commits;
  bool is_whole = false;          // The clone has the fork and all commits before it.
  bool is_base_a_commit = false;  // The user has named one, and no branch.
  bool is_on_base = false;        // But for uncommitted edits.
};

// The checked-out branch, or the one that CI names. Empty if there is neither.
std::string branch_of(const fs::path& root);

// `base` is a ref, or empty for the default branch. Blocks.
Ancestry ancestry_of(const fs::path& root, const std::string& head, const std::string& branch,
                     const std::string& base);

// A clone that is whole must know `base`. In others, a name is enough.
Result<> check_base(const fs::path& root, const std::string& base);

// In seconds since 1970. None for a commit that the clone lacks.
std::optional<std::int64_t> commit_time(const fs::path& root, const std::string& commit);

}  // namespace coord
