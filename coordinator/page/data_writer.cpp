#include "coordinator/page/data_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace coord::page {

void DataWriter::token(std::string_view token) {
  if (needs_comma_) json_ += ',';
  json_ += token;
  needs_comma_ = true;
}

void DataWriter::number(double number) {
  token(std::isfinite(number) ? fmt::format("{}", number) : "null");
}

DataWriter& DataWriter::key(std::string_view name) {
  token("\"");
  json_.append(name).append("\":");
  needs_comma_ = false;
  return *this;
}

void DataWriter::text(std::string_view text, std::size_t max_bytes) {
  const auto is_plain = [](char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<';
  };
  token("\"");
  if (text.size() <= max_bytes && std::all_of(text.begin(), text.end(), is_plain)) {
    json_ += text;
  } else {
    for (const char c : printable(shorten(text, max_bytes))) {
      switch (c) {
        case '"': json_ += "\\\""; break;
        case '\\': json_ += "\\\\"; break;
        case '\n': json_ += "\\n"; break;
        case '\t': json_ += "\\t"; break;
        case '<': json_ += "\\u003c"; break;  // Without it, nothing can end the element.
        default: json_ += c;
      }
    }
  }
  json_ += '"';
}

}  // namespace coord::page
