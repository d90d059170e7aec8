#include "coordinator/report/error_text.h"

#include <re2/re2.h>

#include <array>

#include "coordinator/report/tracebacks.h"

namespace coord {
namespace {

// Only whole words, so that a shard called "a" leaves the rest of a sentence alone.
void blank_out(std::string& text, const std::string& name) {
  const auto is_in_word = [&](std::size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0);
  };
  for (std::size_t at = 0; !name.empty() && (at = text.find(name, at)) != std::string::npos; ++at) {
    if (!is_in_word(at - 1) && !is_in_word(at + name.size())) text.replace(at, name.size(), "*");
  }
}

std::string innermost_at(const std::vector<std::string_view>& lines, std::size_t number) {
  for (ErrorChain& chain : error_chains(lines)) {
    if (chain.errors > 1 && chain.first_line <= number && number <= chain.last_line)
      return std::move(chain.innermost);
  }
  const std::string_view words = trim(lines[number]);
  return std::string(words.starts_with("E  ") ? trim(words.substr(1)) : words);
}

}  // namespace

std::string error_of(const Case& failed) {
  static const RE2 kRank(R"(^(rank \d+(?: and \d+ more)?: ))");
  std::string message(split(trim(failed.message), '\n').front());
  if (!contains(failed.details, "File \"") && !contains(failed.details, " above exception"))
    return message;
  const std::string details = printable(failed.details);
  // Later chains are further failures of the case, such as that of its teardown.
  const std::vector<ErrorChain> chains = error_chains(split(details, '\n'));
  if (chains.empty()) return message;
  const ErrorChain& chain = chains.front();
  if (contains(message, chain.innermost) || (chain.errors == 1 && !contains(details, " [...")))
    return message;
  std::string rank;
  RE2::PartialMatch(message, kRank, &rank);
  return rank + chain.innermost;
}

std::string error_line(std::string_view output) {
  // The most telling first.
  static const std::array<RE2, 3> kSigns{
      RE2(R"(error while loading shared libraries|symbol lookup error|: command not found|what\(\): )"
          R"(|ERROR: \w+Sanitizer|Assertion .* failed)"),
      RE2(R"(^(?:E +|\[rank\d+\]: +)?(?:\| )?[\w.]*(?:Error|Exception|ExceptionGroup): )"),
      RE2(R"((?i)\b(?:error|fatal|failed|failure|cannot|can't|denied|not found|no such|out of memory)\b)")};
  // What launchers and runners say after any failure.
  static const RE2 kAftermath(
      R"(ChildFailedError|^=+ .* =+$|tests? failed out of|^Errors while running CTest|tests FAILED:)"
      R"(|--rerun-failed|\*\*\*Failed|\(Failed\)$|^make.*\*\*\*|(?i:\b(?:0|no) (?:error|fail)))"
      R"(|::\S+ FAILED|premature exit filepath|^\d+ FAILED TESTS?$)");
  static const RE2 kWarning(R"((?i)warning(?:: |\])|^warning )");
  const std::string text = printable(output);
  const std::vector<std::string_view> lines = split(text, '\n');
  for (const RE2& sign : kSigns) {
    std::optional<std::size_t> echo;
    for (std::size_t number = lines.size(); number-- > 0;) {
      const std::string words(trim(lines[number]));
      if (&sign == &kSigns.back() && RE2::PartialMatch(words, kWarning)) continue;
      if (!RE2::PartialMatch(words, sign) || RE2::PartialMatch(words, kAftermath)) continue;
      if (!is_echo(words)) return innermost_at(lines, number);
      if (!echo) echo = number;
    }
    if (echo) return innermost_at(lines, *echo);
  }
  return {};
}

bool reads_as_assertion(const std::string& error) {
  static const RE2 kAssertion(R"((?i)assert|expected)");
  return RE2::PartialMatch(error, kAssertion);
}

std::string without_names(std::string text, const Strings& names) {
  for (const std::string& name : names) blank_out(text, name);
  return text;
}

std::string fingerprint(std::string_view cause, const Strings& own_names) {
  // The loader and the shell begin with the name of whichever program it was.
  static const RE2 kSpeaker(
      R"(^(?:rank \d+(?: and \d+ more)?: |\[rank\d+\]: )?)"
      R"((?:.*: (error while loading shared|symbol lookup error)|\S+: line \d+: )?)");
  static const RE2 kVolatile(kVolatileText);
  static const RE2 kCode(R"((?i)(\b(?:error|errno|code|status|signal)[ :=(]+|\.so\.)(\d))");
  static const RE2 kNumber(R"(\b\d+(?:\.\d+)*(?: ?[KMG]i?B| bytes|m?s)?\b)");
  std::string text = valid_utf8(cause);
  RE2::Replace(&text, kSpeaker, R"(\1)");
  text = without_names(std::move(text), own_names);
  RE2::GlobalReplace(&text, kVolatile, "*");
  RE2::GlobalReplace(&text, kCode, R"(\1_\2)");  // So that it is no number.
  if (!reads_as_assertion(text)) RE2::GlobalReplace(&text, kNumber, "*");
  return text;
}

}  // namespace coord
