// JSON as a tree, for formats that aren't ours. This header is slow to compile: a file that only
// stores structs includes json_fields.h.
#pragma once

#include <nlohmann/json.hpp>

#include "common/base/json_fields.h"

namespace coord {

using Json = nlohmann::json;

// Parses any bytes: refuses bad syntax and deep nesting, and never throws.
Result<Json> parse_json(std::string_view text);
std::string dump_json(const Json& json, int indent = -1);

namespace json_detail {

// These throw, as the tree's own accessors do.
template <class T>
void read(const Json& json, T& value) {
  const std::string text = dump_json(json);
  JsonReader in(text);
  read(in, value);
}

template <class T>
T read_integer(const Json& json) {
  T value{};
  read(json, value);
  return value;
}

}  // namespace json_detail
}  // namespace coord
