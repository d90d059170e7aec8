// A CODEOWNERS file, as GitHub and GitLab read it.
#pragma once

#include "common/base/glob.h"
#include "common/os/files.h"

namespace coord {

class CodeOwners {
 public:
  CodeOwners() = default;
  // It passes over a line that makes no sense, as those services do.
  explicit CodeOwners(std::string_view text);
  // The one of the work tree that holds `root`. Blocks.
  static CodeOwners find(const fs::path& root);

  [[nodiscard]] bool empty() const { return rules_.empty(); }
  // `file` is relative to the root. In each of GitLab's sections, the last rule that matches wins.
  [[nodiscard]] Strings owners_of(const fs::path& file) const;

 private:
  struct Rule {
    std::size_t section = 0;
    PathGlob glob;
    bool covers_folders = true;
    Strings owners;
  };

  std::vector<Rule> rules_;
  fs::path root_in_tree_;
};

}  // namespace coord
