// The commits between a good and a bad one, and a copy of the repository in which to try them. The
// user's work tree and repository are only read.
#pragma once

#include "common/base/text.h"
#include "common/os/files.h"

namespace coord {

struct CommitRange {
  Strings commits;  // As Bisection has them.
  std::vector<std::vector<std::size_t>> parents;

  static Result<CommitRange> between(const fs::path& top, const std::string& good,
                                     const std::string& bad);
};

// Makes `copy` hold just the files of that commit, with the submodules that `top` has.
Result<> check_out_copy(const fs::path& top, const fs::path& copy, const std::string& commit);

// "1a2b3c4d5e (Add a cache)".
std::string describe_commit(const fs::path& top, const std::string& commit);

}  // namespace coord
