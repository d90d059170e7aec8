#include "common/os/files.h"

#include <unistd.h>

namespace coord {

void remove_files_older_than(const fs::path& folder, std::chrono::days age) {
  const auto limit = fs::file_time_type::clock::now() - age;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; file != end; file.increment(error)) {
    if (file->last_write_time(error) < limit && !error) unlink(file->path().c_str());
  }
}

}  // namespace coord
