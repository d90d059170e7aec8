#include "common/os/agent_files.h"

#include <algorithm>

#include "common/base/hash.h"

namespace coord {

std::vector<fs::path> agent_files() {
  const fs::path folder = program_folder();
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (name.native().starts_with("coord-") && is_file(entry->path())) files.push_back(name);
  }
  for (fs::recursive_directory_iterator entry(folder / "python", error), end; entry != end;
       entry.increment(error)) {
    if (entry->path().parent_path().filename() != "__pycache__" && is_file(entry->path()))
      files.push_back(entry->path().lexically_relative(folder));
  }
  std::sort(files.begin(), files.end());
  return files;
}

Result<std::string> agent_identity() {
  constexpr std::size_t kMaxProgramBytes = 1 << 30;
  std::string list;
  for (const fs::path& file : agent_files()) {
    const auto bytes = read_file(program_folder() / file, kMaxProgramBytes);
    COORD_TRY(bytes);
    list += fmt::format("{} {}\n", short_hash(*bytes, 32), file.native());
  }
  return short_hash(list, 32);
}

}  // namespace coord
