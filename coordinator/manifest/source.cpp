#include "coordinator/manifest/source.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.h"

namespace coord::manifest {
namespace {

using namespace std::string_view_literals;

struct Encoding {
  std::size_t unit_bytes = 1;
  bool big_endian = false;
};

// YAML's own rule: a byte order mark, or else the zero bytes of a first character in ASCII.
Encoding encoding_of(std::string_view bytes) {
  if (bytes.size() < 4) return {};
  if (bytes.starts_with("\0\0\xFE\xFF"sv) || bytes.starts_with("\0\0\0"sv)) return {4, true};
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.substr(1, 3) == "\0\0\0"sv) return {4, false};
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[2] == 0)) return {2, true};
  if (bytes.starts_with("\xFF\xFE") || (bytes[1] == 0 && bytes[3] == 0)) return {2, false};
  return {};
}

char32_t unit_at(std::string_view bytes, Encoding encoding) {
  char32_t unit = 0;
  for (std::size_t i = 0; i < encoding.unit_bytes; ++i) {
    const std::size_t index = encoding.big_endian ? i : encoding.unit_bytes - 1 - i;
    unit = (unit << 8) | static_cast<unsigned char>(bytes[index]);
  }
  return unit;
}

std::string to_utf8(std::string_view bytes) {
  const Encoding encoding = encoding_of(bytes);
  if (encoding.unit_bytes == 1) return std::string(bytes);
  std::string text;
  while (bytes.size() >= encoding.unit_bytes) {
    char32_t code = unit_at(bytes, encoding);
    bytes.remove_prefix(encoding.unit_bytes);
    if (encoding.unit_bytes == 2 && (code & 0xFC00) == 0xD800 && bytes.size() >= 2) {
      if (const char32_t low = unit_at(bytes, encoding); (low & 0xFC00) == 0xDC00) {
        code = 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF);
        bytes.remove_prefix(2);
      }
    }
    text += code > 0x10FFFF ? "\xFF" : utf8_of(code);
  }
  if (!bytes.empty()) text += '\xFF';
  return text;
}

}  // namespace

Source::Source(std::string name, std::string text)
    : name_(std::move(name)), text_(std::move(text)), line_starts_{0} {
  for (std::size_t i = 0; i + 1 < text_.size(); ++i) {
    if (text_[i] == '\n') line_starts_.push_back(i + 1);
  }
}

std::size_t Source::line_at(std::size_t offset) const {
  return std::upper_bound(line_starts_.begin(), line_starts_.end(), offset) - line_starts_.begin();
}

std::string_view Source::line_text(std::size_t line) const {
  const std::size_t end = line < line_count() ? line_start(line + 1) : text_.size();
  std::string_view whole = text().substr(line_start(line), end - line_start(line));
  if (whole.ends_with('\n')) whole.remove_suffix(1);
  return whole;
}

std::string file_and_line(Position at) {
  return fmt::format("{}:{}", one_line(at.source->name()), at.source->line_at(at.offset));
}

std::string decode_text(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string utf8 = to_utf8(bytes);
  std::string_view rest = utf8;
  while (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  std::string text;
  text.reserve(rest.size());
  for (std::size_t end = 0; (end = rest.find('\r')) != std::string_view::npos;) {
    text.append(rest.substr(0, end)).push_back('\n');
    rest.remove_prefix(end + (rest.substr(end).starts_with("\r\n") ? 2 : 1));
  }
  return text.append(rest);
}

}  // namespace coord::manifest
