#include "coordinator/manifest/disk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/os/find.h"

namespace coord::manifest {
namespace {

bool is_foreign_folder(const fs::path& folder) {
  const std::string name = folder.filename();
  return name.starts_with('.') || name == "node_modules" || name == "site-packages" ||
         name == "__pycache__" || name == "_deps" || path_exists(folder / "pyvenv.cfg") ||
         path_exists(folder / "conda-meta");
}

// Not an object file or a library, which a glob of programs may well match too.
bool is_elf_program(const fs::path& path) {
  constexpr std::size_t kTypeAt = 16;
  constexpr char kRelocatable = 1;
  std::array<char, kTypeAt + 1> start{};
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return read(file.get(), start.data(), start.size()) == std::ssize(start) &&
         std::string_view(start.data(), 4) == "\177ELF" && start[kTypeAt] != kRelocatable &&
         !contains(path.filename().native(), ".so") && path.extension() != ".debug";
}

class RealDisk final : public Disk {
 public:
  [[nodiscard]] Type type_of(const fs::path& path) const override {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return Type::Missing;
    if (S_ISDIR(status.st_mode)) return Type::Folder;
    if (!S_ISREG(status.st_mode)) return Type::Missing;
    if ((status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0) return Type::Program;
    return is_elf_program(path) ? Type::LockedProgram : Type::File;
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
