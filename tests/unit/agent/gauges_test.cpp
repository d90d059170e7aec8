#include <gmock/gmock.h>

#include "agent/metrics/gauges.h"
#include "agent/metrics/last_match.h"

namespace coord {
namespace {

std::optional<std::string> last_match(const char* pattern, std::string_view stream) {
  LastMatch match(Pattern::compile(pattern).value());
  for (std::size_t at = 0; at < stream.size(); at += 4096) match.feed(stream.substr(at, 4096));
  return match.finish();
}

TEST(LastMatch, ItTakesTheFirstGroupWithText) {
  EXPECT_EQ(last_match(R"((\d+(\.\d+)?) s)", "1 s, 2.5 s"), "2.5");
  EXPECT_EQ(last_match(R"(a=(\d)|b=(\d))", "a=1 b=2"), "2");
  EXPECT_EQ(last_match(R"(\d+)", "1 23"), "23");
  EXPECT_EQ(last_match(R"(\d+)", "none"), std::nullopt);
}

TEST(LastMatch, ANumberIsNeverCutWhereTheWindowIs) {
  for (const char separator : {'\n', '\r'}) {
    std::string noise(400 << 10, 'x');
    for (std::size_t at = 0; at < noise.size(); at += 61) noise[at] = separator;
    for (const std::size_t edge : {208 << 10, 240 << 10, 256 << 10}) {
      for (std::size_t at = edge - 20; at < edge + 70; at += 3) {
        const std::string stream = std::string(noise).insert(at, "12345678ms");
        ASSERT_EQ(last_match(R"((\d+)ms)", stream), "12345678") << at;
      }
    }
  }
}

TEST(MetricsInput, PythonsNonFiniteNumbersAreReadAndStringsLeftAlone) {
  using Members = std::map<std::string, std::string>;
  EXPECT_EQ(parse_metrics_input(R"({"\"NaN": -Infinity, "b": 1.5, "c": "2", "d": null})").value(),
            (Members{{"\"NaN", "-Infinity"}, {"b", "1.5"}, {"c", "2"}, {"d", "null"}}));
  EXPECT_FALSE(parse_metrics_input("[1]"));
  EXPECT_FALSE(parse_metrics_input("{\"a\\"));
}

}  // namespace
}  // namespace coord
