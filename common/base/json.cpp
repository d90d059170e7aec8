#include "common/base/json.h"

namespace coord {
namespace {

// Copying and printing a value recurse, so depth is checked before one is built.
bool nests_too_deep(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      if (c == '\\') ++i;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxJsonDepth) return true;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return false;
}

void write_tree(JsonWriter& out, const Json& json) {
  if (json.is_structured()) {
    out.open(json.is_object() ? '{' : '[');
    for (auto one = json.begin(); one != json.end(); ++one)
      write_tree(json.is_object() ? out.key(utf8_to_bytes(one.key())) : out, *one);
    return out.close(json.is_object() ? '}' : ']');
  }
  if (json.is_string()) return out.text(json.get_ref<const std::string&>());
  if (json.is_boolean()) return out.boolean(json.get<bool>());
  if (json.is_number_unsigned()) return out.natural(json.get<std::uint64_t>());
  if (json.is_number_integer()) return out.integer(json.get<std::int64_t>());
  if (json.is_number_float()) return out.real(json.get<double>());
  out.null();
}

}  // namespace

Result<Json> parse_json(std::string_view text) {
  if (nests_too_deep(text)) return fail("JSON nested more than {} deep", kMaxJsonDepth);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return fail("{}", shorten(what.substr(what.find("] ") + 2), 300));
  }
}

std::string json_text(const Json& json) {
  std::string text;
  JsonWriter out(text);
  write_tree(out, json);
  return text;
}

}  // namespace coord
