#include "common/base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace coord {
namespace {

unsigned char byte_at(std::string_view text, std::size_t index) {
  return static_cast<unsigned char>(text[index]);
}

bool is_continuation(unsigned char byte) { return (byte & 0xC0) == 0x80; }

// Copies `text`, but hands `replace` each byte that is malformed or in an `unwanted` character.
// Printable ASCII is always wanted.
template <class Unwanted, class Replace>
std::string rewrite(std::string_view text, Unwanted unwanted, Replace replace) {
  std::string out;
  out.reserve(text.size());
  while (true) {
    const std::size_t plain = count_plain_ascii(text);
    out += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) return out;
    const std::size_t length = utf8_length(text);
    const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
    if (length > 0 && !unwanted(character)) {
      out += character;
    } else {
      for (const char byte : character) out += replace(static_cast<unsigned char>(byte));
    }
    text.remove_prefix(character.size());
  }
}

std::string escape(unsigned char byte) {
  if (byte == '\n') return "\\n";
  if (byte == '\r') return "\\r";
  if (byte == '\t') return "\\t";
  return fmt::format("\\x{:02x}", byte);
}

// C0, DEL, C1, and the two code points that XML forbids.
bool is_control(std::string_view character) {
  const unsigned char first = byte_at(character, 0);
  if (character.size() == 1) return first < 0x20 || first == 0x7F;
  if (first == 0xC2) return byte_at(character, 1) < 0xA0;
  return character == "\xEF\xBF\xBE" || character == "\xEF\xBF\xBF";
}

std::string without_colours_and_crlf(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    if (text.starts_with("\x1b[")) {
      const std::size_t end = text.find_first_not_of("0123456789;", 2);
      if (end != std::string_view::npos && (text[end] == 'm' || text[end] == 'K')) {
        text.remove_prefix(end + 1);
        continue;
      }
    }
    if (!text.starts_with("\r\n")) out += text.front();
    text.remove_prefix(1);
  }
  return out;
}

// U+10FE00 to U+10FEFF.
bool starts_with_carrier(std::string_view text) {
  return text.size() >= 4 && text.starts_with("\xF4\x8F") && (byte_at(text, 2) & 0xFC) == 0xB8;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string out;
  for (const std::string& part : parts) {
    if (&part != parts.data()) out += separator;
    out += part;
  }
  return out;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool contains(const Strings& list, std::string_view element) {
  return std::find(list.begin(), list.end(), element) != list.end();
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  const unsigned char first = byte_at(text, 0);
  if (first < 0x80) return 1;
  if (first < 0xC2 || first > 0xF4) return 0;
  const std::size_t length = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  if (text.size() < length) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if (!is_continuation(byte_at(text, i))) return 0;
  }
  const unsigned char second = byte_at(text, 1);
  const bool overlong = (first == 0xE0 && second < 0xA0) || (first == 0xF0 && second < 0x90);
  const bool surrogate = first == 0xED && second > 0x9F;
  const bool beyond_unicode = first == 0xF4 && second > 0x8F;
  return overlong || surrogate || beyond_unicode ? 0 : length;
}

std::string utf8_of(char32_t point) {
  const int followers = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  const char32_t lead = followers == 0 ? 0 : 0xFF80U >> followers;
  std::string out(1, static_cast<char>(lead | (point >> (6 * followers))));
  for (int left = followers - 1; left >= 0; --left)
    out += static_cast<char>(0x80 | ((point >> (6 * left)) & 0x3F));
  return out;
}

std::size_t count_plain_ascii(std::string_view text, char except, char also_except) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  // Eight at a time: each term sets the top bit of some byte if any byte is of its kind.
  const auto is_plain_at = [&](std::size_t at) {
    std::uint64_t word = 0;
    std::memcpy(&word, text.data() + at, sizeof word);
    const auto equals = [&](unsigned char byte) { return (word ^ (kOnes * byte)) - kOnes; };
    const std::uint64_t marks =
        word | (word + kOnes) | (word - kOnes * ' ') | equals(except) | equals(also_except);
    return (marks & (kOnes * 0x80)) == 0;
  };
  std::size_t count = 0;
  while (text.size() - count >= sizeof kOnes && is_plain_at(count)) count += sizeof kOnes;
  if (count > 0 && text.size() - count < sizeof kOnes && is_plain_at(text.size() - sizeof kOnes))
    return text.size();
  while (count < text.size() && byte_at(text, count) >= ' ' && byte_at(text, count) <= '~' &&
         text[count] != except && text[count] != also_except) {
    ++count;
  }
  return count;
}

std::string valid_utf8(std::string_view text) {
  return rewrite(
      text, [](std::string_view) { return false; }, escape);
}

std::string printable(std::string_view text) {
  const auto unwanted = [](std::string_view c) { return c != "\n" && c != "\t" && is_control(c); };
  return rewrite(without_colours_and_crlf(text), unwanted, escape);
}

std::string one_line(std::string_view text) { return rewrite(text, is_control, escape); }

std::string quote(std::string_view text) { return '"' + one_line(shorten(text, 300)) + '"'; }

std::string shorten(std::string_view text, std::size_t max_bytes) {
  constexpr std::string_view kMark = " [...] ";
  if (text.size() <= max_bytes) return std::string(text);
  const std::size_t half = (std::max(max_bytes, kMark.size()) - kMark.size()) / 2;
  std::size_t head_end = half;
  std::size_t tail_start = text.size() - half;
  while (head_end > 0 && is_continuation(byte_at(text, head_end))) --head_end;
  while (tail_start < text.size() && is_continuation(byte_at(text, tail_start))) ++tail_start;
  return fmt::format("{}{}{}", text.substr(0, head_end), kMark, text.substr(tail_start));
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || contains("_-+=.,/:@%", std::string(1, static_cast<char>(c)));
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), is_plain)) return std::string(text);
  std::string out = "'";
  for (const char c : text) out += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return out + "'";
}

std::string bytes_to_utf8(std::string_view bytes) {
  return rewrite(bytes, starts_with_carrier, [](unsigned char byte) {
    return std::string{'\xF4', '\x8F', static_cast<char>(0xB8 | (byte >> 6)),
                       static_cast<char>(0x80 | (byte & 0x3F))};
  });
}

std::string utf8_to_bytes(std::string_view text) {
  if (text.find('\xF4') == std::string_view::npos) return std::string(text);
  std::string out;
  while (!text.empty()) {
    if (starts_with_carrier(text)) {
      out += static_cast<char>(((byte_at(text, 2) & 3) << 6) | (byte_at(text, 3) & 0x3F));
      text.remove_prefix(4);
    } else {
      out += text.front();
      text.remove_prefix(1);
    }
  }
  return out;
}

}  // namespace coord
