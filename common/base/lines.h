// Cuts a stream into lines, in bounded memory: a longer line than the limit comes in pieces.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace coord {

class LineSplitter {
 public:
  using OnLine = std::function<void(std::string_view)>;

  explicit LineSplitter(std::size_t max_line_bytes) : max_line_bytes_(max_line_bytes) {}

  void feed(std::string_view bytes, const OnLine& on_line);
  // Delivers a last line that has no newline.
  void finish(const OnLine& on_line);

 private:
  std::size_t max_line_bytes_;
  std::string partial_;
};

}  // namespace coord
