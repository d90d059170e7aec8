// The agent's user in a Docker container. Docker runs a process under any id, but an image that
// doesn't know the id gives it no name and no home, and many programs need both.
#pragma once

#include "common/base/text.h"
#include "common/os/files.h"

namespace coord {

// The texts of /etc/passwd and /etc/group.
struct Accounts {
  std::string users;
  std::string groups;

  [[nodiscard]] bool has_own_user() const;
  // With this process's user and its groups, as far as they are missing.
  [[nodiscard]] Accounts with_own_user(const fs::path& home) const;
};

// The ids of this process's supplementary groups.
Strings own_groups();

}  // namespace coord
