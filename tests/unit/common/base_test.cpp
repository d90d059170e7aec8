#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "common/base/duration.h"
#include "common/base/glob.h"
#include "common/base/lines.h"
#include "common/base/pattern.h"
#include "common/base/text.h"
#include "common/model/node_text.h"

namespace coord {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::ElementsAre;

TEST(Duration, ReadsEveryDocumentedForm) {
  const std::vector<std::pair<const char*, Duration>> forms{
      {"90", 90s},      {"0.5s", 500ms},   {"250ms", 250ms}, {"10m", 10min},
      {"1h30m", 90min}, {"1h 30m", 90min}, {"2d", 48h}};
  for (const auto& [text, expected] : forms)
    EXPECT_EQ(parse_duration(text).value_or(-1s), expected) << text;
}

TEST(Duration, RefusesWhatIsAmbiguousOrAbsurd) {
  for (const char* text :
       {"", "s", "-1", "1h30", "1m1h", "1s1s", "1e3", "nan", "1..2", "5 minutes", "99999d"}) {
    EXPECT_FALSE(parse_duration(text).has_value()) << text;
  }
}

TEST(Duration, PrintsInTheLargestUnits) {
  EXPECT_THAT((Strings{format_duration(420ms), format_duration(12340ms), format_duration(30s),
                       format_duration(59990ms), format_duration(125s), format_duration(90min)}),
              ElementsAre("0.42s", "12.3s", "30s", "1m", "2m05s", "1h30m"));
}

TEST(Text, PrintableKeepsWordsAndDisarmsTheRest) {
  EXPECT_EQ(printable("\x1b[31mred\x1b[0m 中文\r\n\ta\0b\x1b]0;title\x07\xff"s),
            "red 中文\n\ta\\x00b\\x1b]0;title\\x07\\xff");
  EXPECT_EQ(printable("\xED\xB3\xBF \xEF\xBF\xBF \xC2\x9B"),
            R"(\xed\xb3\xbf \xef\xbf\xbf \xc2\x9b)");
  EXPECT_EQ(one_line("a\nb\tc"), R"(a\nb\tc)");
}

RC_GTEST_PROP(Text, AnyBytesSurviveJson, (const std::string& head, const std::string& tail)) {
  const std::string bytes = head + "\xF4\x8F\xB8\x80" + tail;
  const std::string carried = bytes_to_utf8(bytes);
  RC_ASSERT(valid_utf8(carried) == carried);
  RC_ASSERT(utf8_to_bytes(carried) == bytes);
}

RC_GTEST_PROP(NodeText, AUsersTextIsNeverExpanded,
              (const std::string& head, const std::string& tail)) {
  const std::string text = head + "$${root}${out}" + tail + "$";
  NodeText whole = NodeText::literal(text);
  whole += NodeText::out();
  RC_ASSERT(whole.resolve({"/root", "/out"}) == text + "/out");
}

RC_GTEST_PROP(LineSplitter, DoesNotDependOnHowTheStreamIsCut, ()) {
  const auto text = *rc::gen::container<std::string>(rc::gen::element('a', 'b', 'c', '\n'));
  const auto lines_of = [&](std::size_t chunk) {
    Strings lines;
    const auto add = [&](std::string_view line) { lines.emplace_back(line); };
    LineSplitter splitter(4);
    for (std::size_t at = 0; at < text.size(); at += chunk)
      splitter.feed(text.substr(at, chunk), add);
    splitter.finish(add);
    return lines;
  };
  const Strings lines = lines_of(text.size() + 1);
  RC_ASSERT(lines_of(*rc::gen::inRange<std::size_t>(1, 9)) == lines);
  std::string letters = text;
  std::erase(letters, '\n');
  RC_ASSERT(join(lines, "") == letters);
}

TEST(Pattern, AByteThatIsNoUtf8HidesNoMatch) {
  for (const char* source : {"check(.*)failed", "check([^!]+)failed", R"(check( \S{3} )failed)"}) {
    const Pattern pattern = Pattern::compile(source).value();
    const std::string text = "a long line, then check \xFFé\xC3 failed";
    EXPECT_TRUE(pattern.found_in(text)) << source;
    EXPECT_EQ(pattern.all_matches(text).at(0).at(1), " \xFFé\xC3 ") << source;
  }
}

TEST(PathGlob, FollowsTheShell) {
  const auto matches = [](const char* glob, const char* path) {
    return PathGlob::compile(glob)->matches(path);
  };
  EXPECT_TRUE(matches("tests/{a,b{1,2}}/**", "tests/b2/x/y.py"));
  EXPECT_TRUE(matches("**/error.log*", "error.log"));
  EXPECT_TRUE(matches("./t_[a-c]?.py", "t_b1.py"));
  EXPECT_TRUE(matches("t[1].py", "t[1].py"));
  EXPECT_FALSE(matches("*.py", "sub/a.py"));
  EXPECT_FALSE(matches("**/*.py", ".hidden/a.py"));
  EXPECT_FALSE(matches("tests", "tests/a.py"));
  EXPECT_TRUE(PathGlob::compile("tests")->covers("tests/a.py"));
  EXPECT_FALSE(PathGlob::compile("tests")->covers("tests2/a.py"));
}

TEST(IdGlob, KnowsOnlyStarAndQuestionMark) {
  EXPECT_TRUE(id_matches("nccl[op=*]", "nccl[op=a/b,nodes=2]"));
  EXPECT_TRUE(id_matches("?文*", "中文"));
  EXPECT_FALSE(id_matches("a[bc]", "ab"));
  EXPECT_FALSE(id_matches("a*b", "abc"));
}

}  // namespace
}  // namespace coord
