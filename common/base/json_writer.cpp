#include "common/base/json_writer.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "common/base/text.h"

namespace coord {
namespace {

template <class Number>
void append_number(std::string& out, Number value) {
  std::array<char, 32> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  out.append(digits.data(), end - digits.data());
}

void append_escaped(std::string& out, std::string_view utf8) {
  constexpr std::string_view kShort = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  for (const char c : utf8) {
    if (c != '"' && c != '\\' && static_cast<unsigned char>(c) >= 0x20) {
      out += c;
    } else if (const std::size_t at = kShort.find(c); at != std::string_view::npos) {
      (out += '\\') += kLetters[at];
    } else {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
    }
  }
}

}  // namespace

void JsonWriter::begin_value() {
  if (std::exchange(follows_value_, true)) out_ += ',';
}

void JsonWriter::open(char bracket) {
  begin_value();
  out_ += bracket;
  follows_value_ = false;
}

void JsonWriter::close(char bracket) {
  out_ += bracket;
  follows_value_ = true;
}

JsonWriter& JsonWriter::key(std::string_view bytes) {
  string(bytes);
  out_ += ':';
  follows_value_ = false;
  return *this;
}

JsonWriter& JsonWriter::identifier(std::string_view name) {
  ((out_ += std::exchange(follows_value_, false) ? ",\"" : "\"") += name) += "\":";
  return *this;
}

void JsonWriter::string(std::string_view bytes) { put_string(bytes, bytes_to_utf8); }

void JsonWriter::text(std::string_view bytes) { put_string(bytes, valid_utf8); }

void JsonWriter::put_string(std::string_view bytes, std::string (*to_utf8)(std::string_view)) {
  begin_value();
  const std::size_t plain = count_plain_ascii(bytes, '"', '\\');
  (out_ += '"') += bytes.substr(0, plain);
  if (plain < bytes.size()) append_escaped(out_, to_utf8(bytes.substr(plain)));
  out_ += '"';
}

void JsonWriter::integer(std::int64_t value) {
  begin_value();
  append_number(out_, value);
}

void JsonWriter::natural(std::uint64_t value) {
  begin_value();
  append_number(out_, value);
}

void JsonWriter::real(double value) {
  if (!std::isfinite(value)) return null();
  begin_value();
  const std::size_t start = out_.size();
  append_number(out_, value);
  // So that readers don't take it for an integer.
  if (out_.find_first_of(".e", start) == std::string::npos) out_ += ".0";
}

void JsonWriter::verbatim(std::string_view json) {
  begin_value();
  out_ += json;
}

}  // namespace coord
