// Looks for patterns in a stream of any length, in bounded memory. A match may span 64 KiB.
#pragma once

#include "common/base/pattern.h"

namespace coord {

class PatternScanner {
 public:
  // Patterns were checked when the manifest was read; one that is invalid never matches.
  explicit PatternScanner(const Strings& patterns);

  void feed(std::string_view bytes);
  // The patterns that are sure to be found, whatever follows.
  const Strings& matched();
  // The patterns that were found.
  Strings finish();

 private:
  void search(std::size_t end);

  std::vector<std::pair<std::string, Pattern>> unmatched_;
  Strings matched_;
  std::string window_;
  std::size_t begin_ = 0;  // Past the start of the stream, the first byte is only context.
};

}  // namespace coord
