#include <gmock/gmock.h>

#include "agent/frameworks/ctest_listing.h"
#include "agent/frameworks/ctest_summaries.h"
#include "agent/process/capped_log.h"
#include "agent/process/pattern_scanner.h"
#include "agent/process/ports.h"
#include "agent/process/sanitizer_scanner.h"

namespace coord {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::string capped(const std::string& text) {
  std::string kept;
  CappedLog log([&](std::string_view bytes) { kept += bytes; });
  for (std::size_t at = 0; at < text.size(); at += 77777)
    log.write(std::string_view(text).substr(at, 77777));
  log.finish();
  return kept;
}

TEST(CappedLog, KeepsAllUpToTheCapAndThenTheStartAndTheEnd) {
  constexpr std::size_t kCap = CappedLog::kHeadBytes + CappedLog::kTailBytes;
  std::string text;
  for (int i = 0; text.size() < 2 * kCap; ++i) text += std::to_string(i) + std::string(100, '.');
  EXPECT_TRUE(capped(text.substr(0, kCap)) == text.substr(0, kCap));
  const std::string kept = capped(text);
  EXPECT_TRUE(kept.starts_with(text.substr(0, CappedLog::kHeadBytes) +
                               fmt::format("\n[coord cut {} bytes", text.size() - kCap)));
  EXPECT_TRUE(kept.ends_with("]\n" + text.substr(text.size() - CappedLog::kTailBytes)));
}

TEST(PatternScanner, FindsAMatchAcrossWindowsAndInventsNoAnchorAtTheirEdges) {
  PatternScanner scanner({"needle\\nthread", "^x", "x$", "\\Aa", "z\\z", "ne$"});
  scanner.feed("a" + std::string(1 << 20, 'x') + "nee");
  scanner.feed("dle\nthread" + std::string(1 << 20, 'x'));
  scanner.feed("z");
  EXPECT_THAT(scanner.finish(), ElementsAre("\\Aa", "needle\\nthread", "z\\z"));
}

std::string sanitizer_report_in(std::string_view text, std::size_t piece) {
  SanitizerScanner scanner;
  for (std::size_t at = 0; at < text.size(); at += piece) scanner.feed(text.substr(at, piece));
  return scanner.finish();
}

TEST(SanitizerScanner, QuotesTheFirstReportHoweverTheOutputIsCut) {
  for (const std::string line :
       {"ERROR: AddressSanitizer: heap-use-after-free on address 0x1",
        "ERROR: LeakSanitizer: detected memory leaks",
        "WARNING: ThreadSanitizer: data race (pid=7)",
        "a.cc:3:5: runtime error: signed integer overflow",
        "========= Invalid __global__ write of size 4 bytes", "========= ERROR SUMMARY: 10 errors",
        "========= RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)"}) {
    for (const std::size_t piece : {1, 7, 5000}) {
      EXPECT_EQ(
          sanitizer_report_in("ok\n\x1b[1m" + line + "\nSUMMARY: AddressSanitizer: x\n", piece),
          line);
    }
    EXPECT_EQ(sanitizer_report_in(std::string(65530, '.') + " " + line, 4096), line);
  }
}

TEST(SanitizerScanner, TakesNoOtherLineForAReport) {
  EXPECT_EQ(sanitizer_report_in("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n"
                                "========= LEAK SUMMARY: 0 bytes leaked in 0 allocations\n"
                                "========= RACECHECK SUMMARY: 0 hazards displayed\n"
                                "panic: runtime error: index out of range\n"
                                "built with AddressSanitizer: yes\n"
                                "==1==WARNING: AddressSanitizer failed to allocate 0xff bytes\n",
                                64),
            "");
}

TEST(CtestSummaries, KnowTheWordsOfCatch3AndOfSeveralPrograms) {
  const auto outcome = [](std::string_view output) {
    CtestSummaries summaries;
    summaries.feed(output);
    summaries.finish();
    return summaries.without_cases({}).value_or(Account{Outcome::Passed}).outcome;
  };
  EXPECT_EQ(outcome("No test cases matched '\"a\"'\n====\nNo tests ran\n"), Outcome::Failed);
  EXPECT_EQ(outcome("test cases: 2 | 2 skipped\nassertions: - none -\n"), Outcome::Skipped);
  EXPECT_EQ(outcome("test cases: 2 | 1 passed | 1 skipped\n"), Outcome::Passed);
  EXPECT_EQ(outcome("No tests ran\nAll tests passed (1 assertion in 1 test case)"),
            Outcome::Passed);
}

TEST(CmakeRegex, MeansWhatItMeansToCmake) {
  const auto found = [](const char* regex, const char* text) {
    return Pattern::compile(cmake_regex_as_re2(regex)).value().found_in(text);
  };
  EXPECT_TRUE(found("a.*b", "a\nb"));
  EXPECT_FALSE(found("^b", "a\nb"));
  EXPECT_TRUE(found("x{2}", "x{2}"));
  EXPECT_FALSE(found("\\d", "1"));
  EXPECT_TRUE(found("[]\\]+[^0-9]\\.", "]\\a."));
}

TEST(PortLease, IsSharedWithinAnAttemptAndWithNoOther) {
  const auto lease = PortLease::pick(2, "attempt-1");
  ASSERT_TRUE(lease.has_value());
  EXPECT_NE(lease->ports()[0], lease->ports()[1]);
  EXPECT_TRUE(PortLease::claim(lease->ports(), "attempt-1").has_value());
  EXPECT_FALSE(PortLease::claim(lease->ports(), "attempt-2").has_value());
  EXPECT_THAT(PortLease::pick(0, "attempt-3").value().ports(), IsEmpty());
}

}  // namespace
}  // namespace coord
