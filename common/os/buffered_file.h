// Writes a file that may be too large to hold in memory.
#pragma once

#include "common/os/files.h"

namespace coord {

class BufferedFile {
 public:
  // As replace_file: no reader sees half of it.
  static Result<> replace(const fs::path& path, const std::function<void(BufferedFile&)>& fill);

  // A failure shows at the end.
  void append(std::string_view bytes);

 private:
  explicit BufferedFile(Fd fd) : fd_(std::move(fd)) {}
  void spill();

  Fd fd_;
  std::string buffer_;
  Result<> written_;
};

}  // namespace coord
