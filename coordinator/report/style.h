#pragma once

#include <string>
#include <string_view>

#include "common/model/outcome.h"
#include "common/model/run_rules.h"

namespace coord {

// How the console marks things up.
class Style {
 public:
  enum class Tone { Good, Warning, Bad, Faint };

  // Colours on a terminal, unless NO_COLOR is set.
  static Style for_fd(int fd);

  [[nodiscard]] std::string paint(Tone tone, std::string_view text) const;
  // "PASS", "FAIL" and so on, all of one width.
  [[nodiscard]] std::string label(Outcome outcome, bool soft_fail = false) const;
  [[nodiscard]] std::string label(Tone tone, std::string_view word) const;
  [[nodiscard]] std::string known_label() const { return label(Tone::Warning, "KNOWN"); }
  // With its newline.
  [[nodiscard]] std::string problem(const Problem& problem) const;

 private:
  bool colours_ = false;
};

// Text in which no CI system finds a command: a blank goes into each `##[` and its like, and a
// backslash before a `::` that starts a line.
std::string disarm(std::string_view text);

}  // namespace coord
