// Text that a user wrote, and places in it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace coord::manifest {

class Source {
 public:
  Source(std::string name, std::string text);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string_view text() const { return text_; }

  // Lines count from 1.
  [[nodiscard]] std::size_t line_count() const { return line_starts_.size(); }
  [[nodiscard]] std::size_t line_at(std::size_t offset) const;
  [[nodiscard]] std::size_t line_start(std::size_t line) const { return line_starts_[line - 1]; }
  [[nodiscard]] std::string_view line_text(std::size_t line) const;

 private:
  std::string name_;
  std::string text_;
  std::vector<std::size_t> line_starts_;
};

struct Position {
  const Source* source = nullptr;
  std::size_t offset = 0;
};

// "full.yaml:12".
std::string file_and_line(Position at);

// Takes UTF-8, UTF-16 and UTF-32 with any line ending, and gives UTF-8 with "\n" and no byte order
// mark. Malformed UTF-8 stays so, and the others end in a byte that is no UTF-8 where they are
// malformed, so that either is reported with its line.
std::string decode_text(std::string_view bytes);

}  // namespace coord::manifest
