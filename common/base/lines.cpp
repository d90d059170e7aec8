#include "common/base/lines.h"

namespace coord {

void LineSplitter::feed(std::string_view bytes, const OnLine& on_line) {
  while (!bytes.empty()) {
    const std::size_t room = max_line_bytes_ - partial_.size();
    const std::size_t newline = bytes.substr(0, room + 1).find('\n');
    const bool ends_line = newline != std::string_view::npos;
    if (!ends_line && bytes.size() <= room) {
      partial_ += bytes;
      return;
    }
    const std::string_view piece = bytes.substr(0, ends_line ? newline : room);
    on_line(partial_.empty() ? piece : std::string_view(partial_ += piece));
    partial_.clear();
    bytes.remove_prefix(piece.size() + (ends_line ? 1 : 0));
  }
}

void LineSplitter::finish(const OnLine& on_line) {
  if (!partial_.empty()) on_line(partial_);
  partial_.clear();
}

}  // namespace coord
