#include "coordinator/manifest/odd_spaces.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace coord::manifest {
namespace {

struct OddSpaces {
  char32_t first;
  char32_t last;
  std::string_view name;
};

constexpr std::array<OddSpaces, 22> kOddSpaces{{
    {0x0085, 0x0085, "a next-line character"},
    {0x00A0, 0x00A0, "a no-break space"},
    {0x00AD, 0x00AD, "a soft hyphen"},
    {0x1680, 0x1680, "an Ogham space"},
    {0x180E, 0x180E, "a zero-width separator"},
    {0x2000, 0x2006, "a typographic space"},
    {0x2007, 0x2007, "a figure space"},
    {0x2008, 0x2008, "a punctuation space"},
    {0x2009, 0x200A, "a thin space"},
    {0x200B, 0x200B, "a zero-width space"},
    {0x200C, 0x200C, "a zero-width non-joiner"},
    {0x200D, 0x200D, "a zero-width joiner"},
    {0x200E, 0x200F, "an invisible direction mark"},
    {0x2028, 0x2029, "a line or paragraph separator"},
    {0x202A, 0x202E, "an invisible direction mark"},
    {0x202F, 0x202F, "a narrow no-break space"},
    {0x205F, 0x205F, "a mathematical space"},
    {0x2060, 0x2060, "a zero-width word joiner"},
    {0x2061, 0x2064, "an invisible operator"},
    {0x2066, 0x2069, "an invisible direction mark"},
    {0x3000, 0x3000, "an ideographic space"},
    {0xFEFF, 0xFEFF, "a zero-width no-break space"},
}};

// If one starts at `offset`.
std::optional<std::string> name_odd_space_at(std::string_view text, std::size_t offset) {
  const std::size_t length = offset < text.size() ? utf8_length(text.substr(offset)) : 0;
  if (length < 2) return std::nullopt;
  char32_t point = static_cast<unsigned char>(text[offset]) & (0x7FU >> length);
  for (const unsigned char byte : text.substr(offset + 1, length - 1))
    point = point << 6 | (byte & 0x3FU);
  for (const OddSpaces& spaces : kOddSpaces) {
    if (point >= spaces.first && point <= spaces.last)
      return fmt::format("{} (U+{:04X})", spaces.name, static_cast<std::uint32_t>(point));
  }
  return std::nullopt;
}

// The first one from `begin` to `end`, both included.
std::optional<Diagnostic> odd_space_within(const Source& source, std::size_t begin,
                                           std::size_t end) {
  for (std::size_t offset = begin; offset <= end; ++offset) {
    const auto name = name_odd_space_at(source.text(), offset);
    if (!name) continue;
    return Diagnostic{{&source, offset},
                      fmt::format("this is {}, which YAML takes for text", *name),
                      "remove it, and type a plain space if one belongs here; it often comes from "
                      "a web page"};
  }
  return std::nullopt;
}

// In the indentation, the dashes and the key of a line, or at the start of its value.
std::optional<Diagnostic> odd_space_in_layout(const Source& source, std::size_t number) {
  const std::string_view line = source.line_text(number);
  const std::size_t key = line.find_first_not_of(" -");
  if (key == std::string::npos || line[key] == '#') return std::nullopt;
  std::size_t end = line.find_first_of(": ", key);
  end = end != std::string::npos && line[end] == ':' ? line.find_first_not_of(' ', end + 1) : key;
  const std::size_t start = source.line_start(number);
  return odd_space_within(source, start + key, start + std::min(end, line.size()));
}

bool opens_block_scalar(std::string_view line) {
  line = trim(line.substr(0, line.find(" #")));
  line = line.substr(0, line.find_last_not_of("+-123456789") + 1);
  return line.ends_with(" |") || line.ends_with(" >");
}

}  // namespace

std::optional<std::string> name_odd_space_in(std::string_view text) {
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    if (auto name = name_odd_space_at(text, offset)) return name;
  }
  return std::nullopt;
}

std::optional<Diagnostic> odd_space_in_scalar(Position start, std::string_view text, bool is_key) {
  if (!name_odd_space_in(text)) return std::nullopt;
  const Source& source = *start.source;
  const std::string_view written = source.text().substr(start.offset, text.size());
  if (written.empty() || written.find_first_of("\"'|>") == 0) return std::nullopt;
  const auto at = [&](std::size_t offset) {
    return odd_space_within(source, start.offset + offset, start.offset + offset);
  };
  if (auto mistake = at(0)) return mistake;
  const std::size_t line_start = source.line_start(source.line_at(start.offset));
  const bool starts_line = source.text().find_first_not_of(" -", line_start) >= start.offset;
  if (!is_key && !starts_line) return std::nullopt;
  if (auto mistake = written.starts_with('-') ? at(1) : std::nullopt) return mistake;
  const std::size_t colon = written.find_first_of(is_key ? ":" : ": ");
  if (colon != std::string::npos && written[colon] == ':') {
    if (auto mistake = odd_space_within(source, start.offset, start.offset + colon + 1))
      return mistake;
  }
  std::size_t last = written.size() - 1;
  while (last > 0 && utf8_length(written.substr(last)) == 0) --last;
  return is_key ? at(last) : std::nullopt;
}

std::optional<Diagnostic> odd_space_before_error(Position at) {
  const Source& source = *at.source;
  const std::size_t last = source.line_at(at.offset);
  // The parser takes a key with one for the start of a long text, and may stop far below it.
  std::size_t scalar_indent = std::string::npos;
  for (std::size_t number = 1; number <= last; ++number) {
    const std::string_view line = source.line_text(number);
    const std::size_t indent = line.find_first_not_of(' ');
    if (indent == std::string::npos || indent > scalar_indent) continue;
    if (auto mistake = odd_space_in_layout(source, number)) return mistake;
    scalar_indent = opens_block_scalar(line) ? indent : std::string::npos;
  }
  for (const std::size_t near : {last, last - 1}) {
    if (near == 0) continue;
    const std::size_t start = source.line_start(near);
    if (auto mistake = odd_space_within(source, start, start + source.line_text(near).size()))
      return mistake;
  }
  return std::nullopt;
}

}  // namespace coord::manifest
