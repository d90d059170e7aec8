#pragma once

#include <map>
#include <set>

#include "coordinator/manifest/disk.h"

namespace coord::manifest {

// Files under /repo, held in memory. One that starts with "#!" is a program.
class MemoryDisk final : public Disk {
 public:
  void add(const std::string& path, std::string text) { files_[resolve(path)] = std::move(text); }

  [[nodiscard]] Type type_of(const fs::path& path) const override {
    const std::string name = resolve(path);
    if (const auto file = files_.find(name); file != files_.end()) {
      return file->second.starts_with("#!") ? Type::Program : Type::File;
    }
    const auto inner = files_.lower_bound(name + "/");
    const bool holds_files = inner != files_.end() && inner->first.starts_with(name + "/");
    return holds_files ? Type::Folder : Type::Missing;
  }

  [[nodiscard]] fs::path resolve(const fs::path& path) const override {
    const fs::path normal = ("/repo" / path).lexically_normal();
    return normal.has_filename() ? normal : normal.parent_path();
  }

  [[nodiscard]] Result<std::string> read(const fs::path& path,
                                         std::size_t max_bytes) const override {
    const auto file = files_.find(resolve(path));
    if (file == files_.end() || file->second.size() > max_bytes) {
      return fail("can't read {}", one_line(path.native()));
    }
    return file->second;
  }

  [[nodiscard]] Strings find(const fs::path& base, const PathGlob& glob) const override {
    std::set<std::string> paths;
    for (const std::string& file : project_files(base)) {
      for (fs::path path = file; path.has_relative_path(); path = path.parent_path()) {
        if (glob.matches(path.native())) paths.insert(path);
      }
    }
    return {paths.begin(), paths.end()};
  }

  [[nodiscard]] Strings project_files(const fs::path& root) const override {
    Strings paths;
    for (const auto& file : files_) paths.push_back(relative_if_under(file.first, root));
    return paths;
  }

 private:
  std::map<std::string, std::string> files_;
};

}  // namespace coord::manifest
