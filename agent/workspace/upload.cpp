#include "agent/workspace/upload.h"

#include <fcntl.h>

namespace coord {

void Upload::send_piece(const Ship& ship) {
  const Artifact& artifact = waiting_.front();
  if (!file_) {
    std::error_code error;
    left_ = fs::file_size(artifact.file, error);
    auto opened = open_file(artifact.file, O_RDONLY | O_NONBLOCK);
    if (error || !opened) return waiting_.pop_front();
    file_ = std::move(*opened);
  }
  const std::string_view bytes = read_some(file_.get(), buffer_).value_or("").substr(0, left_);
  ship(artifact.name, bytes);
  left_ -= bytes.size();
  if (bytes.empty() || left_ == 0) {
    file_.close();
    waiting_.pop_front();
  }
}

}  // namespace coord
