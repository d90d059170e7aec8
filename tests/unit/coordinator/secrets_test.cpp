#include "coordinator/workspace/secrets.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace coord {
namespace {

rc::Gen<std::string> text_of_two_letters(std::size_t length) {
  return rc::gen::container<std::string>(length, rc::gen::element('a', 'b'));
}

RC_GTEST_PROP(Secrets, AStreamIsMaskedAlikeWhereverItIsCut, ()) {
  const Environment values{{"A", *text_of_two_letters(4)}, {"B", *text_of_two_letters(6)}};
  const Secrets secrets({.secrets = {"A", "B"}}, values);
  const std::string text = *text_of_two_letters(60);
  MaskedStream stream;
  std::string out;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view piece = rest.substr(0, *rc::gen::inRange<std::size_t>(1, 9));
    out += stream.feed(secrets.forms(), piece, false);
    rest.remove_prefix(piece.size());
  }
  out += stream.feed(secrets.forms(), {}, true);
  RC_ASSERT(out == secrets.masked(text));
  RC_ASSERT(!contains(out, values.at("A")) && !contains(out, values.at("B")));
}

TEST(Secrets, AForbiddenPatternThatMatchedStaysAsItIs) {
  const Secrets secrets({.secrets = {"A"}}, {{"A", "error"}});
  Message message = Report{1, {.fault = "an error", .matched = {"error"}}};
  secrets.mask(message);
  EXPECT_EQ(std::get<Report>(message).report.fault, "an ***");
  EXPECT_EQ(std::get<Report>(message).report.matched, Strings{"error"});
}

}  // namespace
}  // namespace coord
