#include "coordinator/manifest/disk.h"

#include <sys/stat.h>

#include <algorithm>

#include "common/os/find.h"

namespace coord::manifest {
namespace {

bool is_foreign_folder(const fs::path& folder) {
  const std::string name = folder.filename();
  return name.starts_with('.') || name == "node_modules" || name == "site-packages" ||
         name == "__pycache__" || name == "_deps" || path_exists(folder / "pyvenv.cfg") ||
         path_exists(folder / "conda-meta");
}

class RealDisk final : public Disk {
 public:
  [[nodiscard]] Type type_of(const fs::path& path) const override {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return Type::Missing;
    if (S_ISDIR(status.st_mode)) return Type::Folder;
    if (!S_ISREG(status.st_mode)) return Type::Missing;
    return (status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0 ? Type::Program : Type::File;
  }

  [[nodiscard]] fs::path resolve(const fs::path& path) const override {
    std::error_code error;
    const fs::path absolute = fs::absolute(path, error);
    fs::path resolved = fs::weakly_canonical(absolute, error);
    if (error) resolved = absolute.lexically_normal();
    return resolved.has_filename() ? resolved : resolved.parent_path();
  }

  [[nodiscard]] Result<std::string> read(const fs::path& path,
                                         std::size_t max_bytes) const override {
    return read_file(path, max_bytes);
  }

  [[nodiscard]] Strings find(const fs::path& base, const PathGlob& glob) const override {
    return find_paths(base, glob);
  }

  [[nodiscard]] Strings project_files(const fs::path& root) const override {
    Strings files;
    std::error_code error;
    fs::recursive_directory_iterator entry(root, fs::directory_options::skip_permission_denied,
                                           error);
    for (; entry != fs::recursive_directory_iterator(); entry.increment(error)) {
      if (!entry->is_directory(error)) {
        files.push_back(entry->path().lexically_relative(root));
      } else if (is_foreign_folder(entry->path())) {
        entry.disable_recursion_pending();
      }
    }
    std::sort(files.begin(), files.end());
    return files;
  }
};

}  // namespace

const Disk& real_disk() {
  static const RealDisk disk;
  return disk;
}

}  // namespace coord::manifest
