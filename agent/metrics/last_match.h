// Finds the last match of a pattern in a stream of any length, in bounded memory. A match may span
// 16 KiB.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/pattern.h"

namespace coord {

class LastMatch {
 public:
  explicit LastMatch(Pattern pattern) : pattern_(std::move(pattern)) {}

  void feed(std::string_view bytes);
  // The first group that took text, or without groups the whole match.
  std::optional<std::string> finish();

 private:
  void search(std::string_view text);

  Pattern pattern_;
  std::string window_;
  std::optional<std::string> found_;
};

}  // namespace coord
