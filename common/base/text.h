// Users' text is bytes: names and output need not be UTF-8, and may hold control characters.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace coord {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const Strings& parts, std::string_view separator);
bool contains(std::string_view text, std::string_view part);
bool contains(const Strings& list, std::string_view element);

// A decimal number and nothing else.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// "1 shard", "2 shards".
std::string count_of(std::size_t count, std::string_view noun);

// The length of the UTF-8 character that starts `text`, or 0 if it is malformed.
std::size_t utf8_length(std::string_view text);

// The UTF-8 of a code point.
std::string utf8_of(char32_t point);

// How many bytes at the start are printable ASCII, other than the two that are named.
std::size_t count_plain_ascii(std::string_view text, char except = '\0', char also_except = '\0');

// Valid UTF-8 from any bytes, with the bad ones written as \xNN.
std::string valid_utf8(std::string_view text);

// Text that is safe in a terminal and in XML: colour codes are dropped, and control characters
// other than tab and newline are written as escapes.
std::string printable(std::string_view text);

// For a name: every control character is written as an escape, so it takes one line.
std::string one_line(std::string_view text);

// A name for a message: on one line, shortened, in double quotes.
std::string quote(std::string_view text);

// At most `max_bytes` of the start and the end, with a mark between them.
std::string shorten(std::string_view text, std::size_t max_bytes);

// One word for a POSIX shell.
std::string shell_word(std::string_view text);

// A lossless pair, for JSON: a byte that isn't UTF-8 travels as U+10FE00 plus its value.
std::string bytes_to_utf8(std::string_view bytes);
std::string utf8_to_bytes(std::string_view text);

}  // namespace coord
