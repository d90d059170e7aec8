#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "common/base/json_fields.h"

namespace coord {
namespace {

struct Circle {
  static constexpr std::string_view kType = "circle";
  double radius = 0;
  bool operator==(const Circle&) const = default;
  COORD_FIELDS(radius)
};

struct Blank {
  static constexpr std::string_view kType = "blank";
  bool operator==(const Blank&) const = default;
  COORD_FIELDS()
};

struct Drawing {
  std::string title = "untitled";
  std::int16_t layer = 0;
  std::optional<bool> is_shown;
  std::map<std::string, std::pair<int, int>> points;
  std::vector<std::variant<Circle, Blank>> shapes;
  bool operator==(const Drawing&) const = default;
  COORD_FIELDS(title, layer, is_shown, points, shapes)
};

TEST(JsonFields, AnEmptyMemberIsWrittenOnlyIfItsDefaultIsNot) {
  EXPECT_EQ(to_json_text(Drawing{.title = "", .shapes = {Circle{2}, Blank{}}}),
            R"({"title":"","shapes":[{"type":"circle","radius":2.0},{"type":"blank"}]})");
}

TEST(JsonFields, MembersComeInAnyOrderAndUnknownOnesArePassedOver) {
  const auto read = from_json_text<Drawing>(R"( {
    "shapes": [{"radius": 1e2, "new": {"type": "blank"}, "type": "circle"}],
    "later": [null, "]", {"layer": 9}], "layer": -3, "is_shown": null,
    "\u0074itle": "\u00e9\ud83d\ude00\/\n" } )");
  EXPECT_EQ(read.value(), (Drawing{.title = "é😀/\n", .layer = -3, .shapes = {Circle{100}}}));
}

TEST(JsonFields, RefusesWhatIsNotJsonOrDoesNotFit) {
  for (const std::string& member :
       Strings{R"("layer":32768)",
               R"("layer":01)",
               R"("layer":"1")",
               R"("layer":1,)",
               R"(,"x":1)",
               R"("x":1 "y":2)",
               R"("x":[1,])",
               R"("x":[1})",
               R"("x":1.)",
               R"("x":nul)",
               R"("x":"\ud83d")",
               R"("x":"\ude00")",
               R"("x":"\u12")",
               R"("x":"\q")",
               R"("x":")",
               "\"x\":\"\n\"",
               "\"x\":\"\xff\"",
               R"("points":{"a":[1]})",
               R"("shapes":[{}])",
               "}{",
               "\"x\":" + std::string(100, '[') + std::string(100, ']')}) {
    EXPECT_FALSE(from_json_text<Drawing>("{" + member + "}").has_value()) << member;
  }
}

RC_GTEST_PROP(JsonFields, AnyValueComesBack,
              (const std::string& title, const std::string& key, int x, double radius)) {
  const Drawing drawing{title, -1, false, {{key, {x, 0}}}, {Blank{}, Circle{radius}}};
  const std::string text = to_json_text(drawing);
  RC_ASSERT(valid_utf8(text) == text && !contains(text, "\n"));
  RC_ASSERT(from_json_text<Drawing>(text).value() == drawing);
}

TEST(Text, EveryByteThatIsNotPlainIsFoundInEveryPlace) {
  for (int byte = 0; byte < 256; ++byte) {
    const bool is_plain = byte >= ' ' && byte <= '~' && byte != '"';
    for (std::size_t place = 0; place < 20; ++place) {
      std::string text(20, 'a');
      text[place] = static_cast<char>(byte);
      ASSERT_EQ(count_plain_ascii(text, '"'), is_plain ? text.size() : place) << byte;
    }
  }
}

}  // namespace
}  // namespace coord
