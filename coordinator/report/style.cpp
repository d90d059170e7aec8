#include "coordinator/report/style.h"

#include <unistd.h>

#include <array>

#include "common/base/text.h"

namespace coord {

Style Style::for_fd(int fd) {
  const char* no_color = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  Style style;
  style.colours_ = isatty(fd) != 0 && (no_color == nullptr || *no_color == '\0') &&
                   (terminal == nullptr || std::string_view(terminal) != "dumb");
  return style;
}

std::string Style::paint(Tone tone, std::string_view text) const {
  constexpr std::array<std::string_view, 4> kCodes{"1;32", "1;33", "1;31", "2"};
  if (!colours_) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(tone)), text);
}

std::string Style::label(Tone tone, std::string_view word) const {
  return paint(tone, fmt::format("{:<7}", word));
}

std::string Style::label(Outcome outcome, bool soft_fail) const {
  if (soft_fail && is_failure(outcome)) return label(Tone::Warning, "SOFT");
  switch (outcome) {
    case Outcome::Skipped: return label(Tone::Faint, "SKIP");
    case Outcome::Passed: return label(Tone::Good, "PASS");
    case Outcome::Flaky: return label(Tone::Warning, "FLAKY");
    case Outcome::NotRun:
    case Outcome::Cancelled: return label(Tone::Warning, "NOT RUN");
    case Outcome::Lost: return label(Tone::Warning, "LOST");
    case Outcome::Failed: return label(Tone::Bad, "FAIL");
    case Outcome::Crashed: return label(Tone::Bad, "CRASH");
    case Outcome::TimedOut: break;
  }
  return label(Tone::Bad, "TIMEOUT");
}

std::string Style::problem(const Problem& problem) const {
  const std::string text = disarm(printable(trim(problem.text)));
  const bool is_warning = problem.kind == Problem::Kind::Warning;
  const std::string_view word = is_warning ? "warning:" : "error:";
  // One that cites the manifest has the word after its position.
  if (contains(split(text, '\n').front(), fmt::format(": {} ", word))) return text + "\n";
  return fmt::format("{} {}\n", paint(is_warning ? Tone::Warning : Tone::Bad, word), text);
}

std::string disarm(std::string_view text) {
  if (!contains(text, "::") && !contains(text, "##")) return std::string(text);
  std::string out;
  bool starts_line = true;
  for (; !text.empty(); text.remove_prefix(1)) {
    const auto byte = static_cast<unsigned char>(text.front());
    if (starts_line && text.starts_with("::")) out += '\\';
    // GitHub's older form, Azure's and TeamCity's are obeyed anywhere in a line.
    if (out.ends_with("##") &&
        (text.starts_with('[') || text.starts_with("vso[") || text.starts_with("teamcity[")))
      out += ' ';
    out += text.front();
    // GitHub skips the blanks of Unicode too.
    starts_line = byte == '\n' || byte == '\r' || (starts_line && (byte <= ' ' || byte >= 0x80));
  }
  return out;
}

}  // namespace coord
