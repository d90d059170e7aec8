#pragma once

#include "common/base/glob.h"
#include "common/os/files.h"

namespace coord::manifest {

// All that planning asks of the file system, so that it can be tested and fuzzed without one.
class Disk {
 public:
  // A LockedProgram is one that lost its permission to run, as in a download.
  enum class Type { Missing, File, Program, LockedProgram, Folder };

  virtual ~Disk() = default;

  [[nodiscard]] virtual Type type_of(const fs::path& path) const = 0;
  // Absolute, and without symbolic links as far as it exists.
  [[nodiscard]] virtual fs::path resolve(const fs::path& path) const = 0;
  [[nodiscard]] virtual Result<std::string> read(const fs::path& path,
                                                 std::size_t max_bytes) const = 0;
  // As find_paths.
  [[nodiscard]] virtual Strings find(const fs::path& base, const PathGlob& glob) const = 0;
  // The files under `root`, relative to it, but not those in hidden folders or installed packages.
  [[nodiscard]] virtual Strings project_files(const fs::path& root) const = 0;
};

const Disk& real_disk();

}  // namespace coord::manifest
