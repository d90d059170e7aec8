// Picks the few lines that hold certain words out of a stream of any length. Unlike a
// PatternScanner it yields the lines, and is cheap enough for the output of every test.
#pragma once

#include "common/base/lines.h"
#include "common/base/text.h"

namespace coord {

class LineFinder {
 public:
  explicit LineFinder(Strings words) : words_(std::move(words)) {}

  // Lines come in their order. A very long one comes in pieces that overlap.
  void feed(std::string_view bytes, const LineSplitter::OnLine& on_line);
  void finish(const LineSplitter::OnLine& on_line);

 private:
  void search(std::string_view text, const LineSplitter::OnLine& on_line) const;

  Strings words_;
  std::string unsearched_;
};

}  // namespace coord
