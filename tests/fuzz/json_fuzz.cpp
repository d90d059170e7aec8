// JsonReader and JsonWriter, against nlohmann's JSON.
#include <cstdint>

#include "common/base/check.h"
#include "common/base/json.h"

namespace coord {
namespace {

bool is_accepted(std::string_view text) try {
  JsonReader in(text);
  in.skip();
  in.finish();
  return true;
} catch (const std::invalid_argument&) {
  return false;
}

void compare(std::string_view text) {
  const std::string written = to_json_text(std::string(text));
  COORD_CHECK(parse_json(written).value() == bytes_to_utf8(text), "a string is written wrongly");
  COORD_CHECK(from_json_text<std::string>(written).value() == text, "a string changed on the way");

  // The peer passes over a byte order mark, stops at a NUL, and refuses a number that is too large.
  const Result<Json> tree = parse_json(text);
  if (text.starts_with('\xEF') || contains(text, {"\0", 1}) ||
      (!tree && contains(tree.error().message, "overflow"))) {
    (void)is_accepted(text);
    return;
  }
  COORD_CHECK(is_accepted(text) == tree.has_value(), "the readers disagree on what is JSON");
  if (const auto string = from_json_text<std::string>(text))
    COORD_CHECK(*string == utf8_to_bytes(tree->get<std::string>()), "a string is read wrongly");
  if (const auto whole = from_json_text<std::int64_t>(text))
    COORD_CHECK(*tree == *whole, "an integer is read wrongly");
  if (const auto real = from_json_text<double>(text)) {
    COORD_CHECK(tree->get<double>() == *real, "a number is read wrongly");
    COORD_CHECK(parse_json(to_json_text(*real)).value() == *real, "a number is written wrongly");
  }
}

}  // namespace
}  // namespace coord

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  coord::compare({reinterpret_cast<const char*>(data), size});
  return 0;
}
