#include "coordinator/manifest/source.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <cstdint>

#include "common/base/text.h"

namespace coord::manifest {
namespace {

using namespace std::string_view_literals;

// YAML's own rule: a byte order mark, or else the zero bytes of a first character in ASCII. Null
// for UTF-8.
const char* wide_encoding_of(std::string_view bytes) {
  if (bytes.size() < 4) return nullptr;
  if (bytes.starts_with("\0\0\xFE\xFF"sv) || bytes.starts_with("\0\0\0"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.substr(1, 3) == "\0\0\0"sv) return "UTF-32LE";
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[2] == 0)) return "UTF-16BE";
  if (bytes.starts_with("\xFF\xFE") || (bytes[1] == 0 && bytes[3] == 0)) return "UTF-16LE";
  return nullptr;
}

// Not left to yaml-cpp, since the checks and their messages need the decoded text.
std::string to_utf8(std::string bytes) {
  const char* encoding = wide_encoding_of(bytes);
  if (encoding == nullptr) return bytes;
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t decoder = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(decoder) != -1) {
    iconv(decoder, &in, &unread, &out, &room);
    iconv_close(decoder);
  }
  text.resize(text.size() - room);
  // Or a manifest that is malformed halfway would pass with half of its suites.
  if (unread > 0) text += '\xFF';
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
  const std::string utf8 = to_utf8(std::string(bytes));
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
