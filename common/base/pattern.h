// Regular expressions, through RE2.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "common/base/result.h"
#include "common/base/text.h"

namespace re2 {
class RE2;
}

namespace coord {

// An RE2 pattern in which ^ and $ match at the ends of each line. Cheap to copy.
class Pattern {
 public:
  static Result<Pattern> compile(std::string_view source);

  [[nodiscard]] bool found_in(std::string_view text) const;
  // Looks between two offsets. Anchors and word boundaries still see the text around them.
  [[nodiscard]] bool found_in(std::string_view text, std::size_t begin, std::size_t end) const;

  [[nodiscard]] int group_count() const;
  // For each match, the whole of it and then each group.
  [[nodiscard]] std::vector<Strings> all_matches(std::string_view text) const;

 private:
  explicit Pattern(std::shared_ptr<const re2::RE2> regex) : regex_(std::move(regex)) {}

  std::shared_ptr<const re2::RE2> regex_;
};

}  // namespace coord
