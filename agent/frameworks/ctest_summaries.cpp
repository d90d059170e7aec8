#include "agent/frameworks/ctest_summaries.h"

#include <algorithm>

#include "common/base/pattern.h"

namespace coord {
namespace {

bool has_word(const Strings& command, const Pattern& pattern) {
  return std::ranges::any_of(command, [&](const std::string& w) { return pattern.found_in(w); });
}

}  // namespace

void CtestSummaries::feed(std::string_view bytes) {
  finder_.feed(bytes, [this](std::string_view line) { read_line(line); });
}

void CtestSummaries::finish() {
  finder_.finish([this](std::string_view line) { read_line(line); });
}

void CtestSummaries::read_line(std::string_view coloured) {
  static const Pattern passes = *Pattern::compile(
      R"(^(All tests passed \(|Passed .*test case|(\[doctest\] )?test cases:.*\| +[1-9]\d* passed))");
  static const Pattern only_skips = *Pattern::compile(R"(^test cases: +\d+ \| +\d+ skipped$)");
  static const Pattern no_doctest = *Pattern::compile(R"(^\[doctest\] test cases: +0 \|)");
  const std::string line = printable(trim(coloured));
  read_gtest(line);
  if (line == "No tests ran" || line == "No tests ran.") had_no_case_ = "Catch2";
  if (!contains(line, "test")) return;
  filter_missed_ |= line.starts_with("No test cases matched ");
  case_passed_ |= passes.found_in(line);
  all_skipped_ |= only_skips.found_in(line);
  if (no_doctest.found_in(line)) had_no_case_ = "doctest";
}

void CtestSummaries::read_gtest(std::string_view line) {
  case_passed_ |= contains(line, "[       OK ] ");
  case_began_ |= contains(line, "[ RUN      ] ") || contains(line, "[  SKIPPED ] ");
  announced_skip_ |= line.ends_with(": Skipped");
  set_up_failed_ |=
      line.starts_with("[  FAILED  ] ") && line.ends_with(": SetUpTestSuite or TearDownTestSuite");
  printed_help_ |= line.starts_with("This program contains tests written using Google Test");
  if (line.starts_with("[==========] 0 tests from 0 test ")) had_no_case_ = "GoogleTest";
  if (line.starts_with("[  PASSED  ] "))
    (line.ends_with("] 0 tests.") ? all_skipped_ : counted_passes_) = true;
}

std::optional<Account> CtestSummaries::without_cases(const Strings& command) const {
  static const Pattern gtest_flag = *Pattern::compile("^--gtest_");
  static const Pattern filter_flag = *Pattern::compile(
      R"((^|\s)--?(gtest_filter|(dt-)?(test-case|test-suite|source-file|tc|ts|sf))=)");
  if (printed_help_ && has_word(command, gtest_flag)) {
    return Account{Outcome::Failed,
                   "GoogleTest printed its help, as it does for a flag that it doesn't know"};
  }
  if (case_passed_) return std::nullopt;
  if (counted_passes_) {
    if (!announced_skip_ || case_began_) return std::nullopt;
    return Account{Outcome::Skipped, "GoogleTest skipped all cases in its set-up"};
  }
  if (had_no_case_.empty()) {
    if (!all_skipped_) return std::nullopt;
    return Account{Outcome::Skipped, "all of its cases skipped themselves"};
  }
  if (!filter_missed_ && !has_word(command, filter_flag))
    return Account{Outcome::Skipped, fmt::format("{} had no case to run", had_no_case_)};
  return Account{Outcome::Failed, had_no_case_ == "GoogleTest"
                                      ? "its --gtest_filter matches no case"
                                      : fmt::format("its {} filter matches no case", had_no_case_)};
}

}  // namespace coord
