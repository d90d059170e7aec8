#include <gmock/gmock.h>

#include "agent/frameworks/ctest_listing.h"
#include "agent/process/capped_log.h"
#include "agent/process/pattern_scanner.h"
#include "agent/process/ports.h"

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
