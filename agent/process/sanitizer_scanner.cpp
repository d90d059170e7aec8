#include "agent/process/sanitizer_scanner.h"

#include "common/base/pattern.h"

namespace coord {
namespace {

const Pattern& sanitizer_report() {
  static const Pattern pattern = *Pattern::compile(
      // ASan, LSan, TSan and their kin.
      R"((?:(?:ERROR|SUMMARY): [A-Za-z]+|WARNING: (?:Thread|Memory))Sanitizer: .*)"
      // UBSan starts with a place, which tells it from a language's own "runtime error".
      R"(|(?:\S*:\d+|<unknown>|\S*\+0x[0-9a-f]+\)): runtime error: .*)"
      // compute-sanitizer. It prints its summaries after a clean run too.
      R"(|========= (?:(?:ERROR|RACECHECK|LEAK) SUMMARY: [1-9]|(?:Invalid|Uninitialized) __)"
      R"(|Program hit |Leaked \d|Barrier error |(?:Error|Warning): Race ).*)");
  return pattern;
}

}  // namespace

void SanitizerScanner::feed(std::string_view bytes) {
  if (!saw_leak_) finder_.feed(bytes, [this](std::string_view line) { read_line(line); });
}

std::string SanitizerScanner::finish() {
  finder_.finish([this](std::string_view line) { read_line(line); });
  return report_;
}

void SanitizerScanner::read_line(std::string_view line) {
  constexpr std::size_t kQuotedBytes = 300;
  saw_leak_ |= contains(line, "ERROR: LeakSanitizer: ");
  // The rulers of pytest and others are longer than compute-sanitizer's.
  if (!report_.empty() || line.starts_with("==========")) return;
  const std::vector<Strings> matches = sanitizer_report().all_matches(printable(trim(line)));
  if (!matches.empty()) report_ = shorten(matches.front().front(), kQuotedBytes);
}

}  // namespace coord
