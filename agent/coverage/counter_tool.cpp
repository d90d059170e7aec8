#include "agent/coverage/counter_tool.h"

#include <cctype>
#include <set>

namespace coord {
namespace {

bool holds_no_objects(const fs::path& folder) {
  const std::string name = folder.filename();
  if (name == ".git" || name == ".coord") return true;
  return folder.parent_path().filename() == "CMakeFiles" && !name.ends_with(".dir") &&
         (name.starts_with("CMake") || std::isdigit(static_cast<unsigned char>(name[0])) != 0);
}

}  // namespace

std::vector<fs::path> built_files(const std::vector<fs::path>& folders) {
  std::set<fs::path> files;
  // Tests make and remove folders meanwhile, and one error would end a recursive iterator.
  for (std::vector<fs::path> left = folders; !left.empty();) {
    const fs::path folder = std::move(left.back());
    left.pop_back();
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      if (entry->is_regular_file(error)) {
        files.insert(entry->path());
      } else if (!entry->is_symlink(error) && !holds_no_objects(entry->path())) {
        left.push_back(entry->path());
      }
    }
  }
  return {files.begin(), files.end()};
}

}  // namespace coord
