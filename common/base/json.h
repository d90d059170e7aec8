// JSON as a tree, for reading formats that aren't ours. All JSON is written by JsonWriter. This
// header is slow to compile: a file that only stores structs includes json_fields.h.
#pragma once

#include <nlohmann/json.hpp>

#include "common/base/json_fields.h"

namespace coord {

using Json = nlohmann::json;

// Parses any bytes: refuses bad syntax and deep nesting, and never throws.
Result<Json> parse_json(std::string_view text);
// A value that was read, as text again.
std::string json_text(const Json& json);

// As strict as from_json_text, where the tree's own `get` would cut a number to size. It throws, as
// that does.
template <class T>
T json_as(const Json& json) {
  const std::string text = json_text(json);
  JsonReader in(text);
  T value{};
  json_detail::read(in, value);
  return value;
}

}  // namespace coord
