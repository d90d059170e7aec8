#include "coordinator/workspace/secret_values.h"

#include <algorithm>
#include <set>

#include "common/base/json_fields.h"

namespace coord {
namespace {

constexpr std::string_view kAliasStart = "***(";
constexpr std::size_t kLongestAddress = 1000;

// As JSON and Python's repr show it.
std::string with_backslashes(std::string_view value, std::string_view quotes) {
  constexpr std::string_view kControls = "\n\r\t";
  constexpr std::string_view kLetters = "nrt";
  std::string text;
  for (const char c : value) {
    const std::size_t control = kControls.find(c);
    if (control != std::string_view::npos || c == '\\' || contains(quotes, {&c, 1})) text += '\\';
    text += control != std::string_view::npos ? kLetters[control] : c;
  }
  return text;
}

// As Python shows bytes.
std::string with_hex_escapes(std::string_view value) {
  std::string text;
  for (const char c : value) {
    const auto byte = static_cast<unsigned char>(c);
    text += byte < 0x80 ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
  }
  return text;
}

std::string json_escape(unsigned point) {
  if (point < 0x10000) return fmt::format("\\u{:04x}", point);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (point >> 10), 0xDC00 + (point & 0x3FF));
}

// As in the id that pytest gives a parameter.
std::string python_escape(unsigned point) {
  if (point < 0x100) return fmt::format("\\x{:02x}", point);
  return point < 0x10000 ? json_escape(point) : fmt::format("\\U{:08x}", point);
}

std::string in_ascii(std::string_view value, std::string (*escape)(unsigned)) {
  std::string text;
  for (std::size_t length = 0; !value.empty(); value.remove_prefix(length)) {
    length = std::max<std::size_t>(utf8_length(value), 1);
    unsigned point = static_cast<unsigned char>(value[0]) & (0x7FU >> length);
    for (const char c : value.substr(1, length - 1)) point = point << 6 | (c & 0x3FU);
    text += length == 1 ? std::string(1, value[0]) : escape(point);
  }
  return text;
}

using Escapes = std::map<char, std::string_view>;

std::string with_escapes(std::string_view value, const Escapes& escapes) {
  std::string text;
  for (const char c : value) {
    const auto escape = escapes.find(c);
    text += escape != escapes.end() ? escape->second : std::string_view(&c, 1);
  }
  return text;
}

// As in a shell's trace, and in the text and the attributes of XML and HTML.
Strings quoted_for_shell_and_xml(std::string_view value) {
  Strings all{with_escapes(value, {{'\'', R"('\'')"}}), with_escapes(value, {{'\'', R"('"'"')"}})};
  Escapes xml{{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}};
  all.push_back(with_escapes(value, xml));
  xml['"'] = "&quot;";
  for (const std::string_view apostrophe : {"'", "&apos;", "&#x27;", "&#39;"}) {
    for (const std::string_view tab : {"\t", "&#09;", "&#9;", "&#x09;"}) {
      xml['\''] = apostrophe;
      xml['\t'] = tab;
      all.push_back(with_escapes(value, xml));
    }
  }
  return all;
}

std::string in_own_json(const std::string& value) {
  const std::string quoted = to_json_text(value);
  return quoted.substr(1, quoted.size() - 2);
}

// Stored aliases name these by their places, so a new one goes last.
Strings spellings_of(std::string_view value) {
  Strings all{std::string(value), one_line(value), printable(value)};
  all.insert(all.end(), {in_own_json(all[0]), in_own_json(all[1])});
  for (const std::string_view quotes : {"", "'", "\""}) {
    const std::string quoted = with_backslashes(value, quotes);
    all.insert(all.end(), {quoted, with_hex_escapes(quoted), in_ascii(quoted, json_escape),
                           in_ascii(quoted, python_escape)});
  }
  for (std::string& quoted : quoted_for_shell_and_xml(value)) all.push_back(std::move(quoted));
  return all;
}

// The longest start of `text` that stands somewhere in `spelling`.
std::size_t shared_length(std::string_view spelling, std::string_view text) {
  std::size_t found = 0;
  for (std::size_t missing = std::min(spelling.size(), text.size()) + 1; found + 1 < missing;) {
    const std::size_t middle = (found + missing) / 2;
    (contains(spelling, text.substr(0, middle)) ? found : missing) = middle;
  }
  return found;
}

}  // namespace

SecretValues::SecretValues(const std::map<std::string, std::string>& by_name) {
  std::set<std::string> forms;
  for (const auto& [name, value] : by_name) {
    const Strings& whole = spellings_[name] = spellings_of(trim(value));
    forms.insert(whole.begin(), whole.end());
    // Lines get prefixes and indentation on their way into a log.
    for (const std::string_view line : split(value, '\n')) {
      for (std::string& form : spellings_of(trim(line))) forms.insert(std::move(form));
    }
  }
  std::erase_if(forms, [](const std::string& form) { return form.size() < kShortestSecret; });
  forms_.assign(forms.begin(), forms.end());
  masker_ = Masker(forms_);
}

std::string SecretValues::aliased(std::string_view text) const {
  MaskedStream stream;
  return aliased(stream, text, true);
}

std::string SecretValues::aliased(MaskedStream& stream, std::string_view bytes,
                                  bool is_last) const {
  return stream.feed(masker_, bytes, is_last,
                     [this](std::string_view stretch) { return aliases_for(stretch); });
}

SecretValues::Alias SecretValues::longest_alias(std::string_view text) const {
  Alias best;
  bool best_is_whole = false;
  for (const auto& [name, spellings] : spellings_) {
    for (std::size_t number = 0; number < spellings.size(); ++number) {
      const std::string& spelling = spellings[number];
      if (number > 0 && spelling == spellings.front()) continue;
      const std::size_t length = shared_length(spelling, text);
      // That of a whole value keeps its meaning when the value changes.
      const bool is_whole = length == spelling.size();
      if (std::pair(length, is_whole) <= std::pair(best.covers, best_is_whole)) continue;
      std::string address = number == 0 && is_whole ? name : fmt::format("{},{}", name, number);
      if (!is_whole)
        address += fmt::format(",{},{}", spelling.find(text.substr(0, length)), length);
      best = {fmt::format("{}{})", kAliasStart, address), length};
      best_is_whole = is_whole;
    }
  }
  return best;
}

// A stretch may join several secrets, and have escapes in it.
std::string SecretValues::aliases_for(std::string_view stretch) const {
  std::string text;
  while (!stretch.empty()) {
    Alias next = longest_alias(stretch);
    // An alias for a part of an escape would tell what the secret has at that place.
    const std::size_t escape = next.covers < stretch.size() ? escape_length(stretch) : 0;
    if (next.covers == 0 || next.covers < escape) {
      next.covers = std::max<std::size_t>(escape, 1);
      next.text = stretch.substr(0, next.covers);
    }
    text += next.text;
    stretch.remove_prefix(next.covers);
  }
  return text;
}

std::optional<std::string_view> SecretValues::meaning_of(std::string_view address) const {
  const std::vector<std::string_view> words = split(address, ',');
  const auto secret = spellings_.find(words.front());
  if (secret == spellings_.end()) return std::nullopt;
  const auto number_at = [&](std::size_t place, std::size_t otherwise) {
    return place < words.size() ? parse_number<std::size_t>(words[place]) : otherwise;
  };
  const auto number = number_at(1, 0);
  const auto begin = number_at(2, 0);
  const auto length = number_at(3, std::string_view::npos);
  if (!number || !begin || !length || *number >= secret->second.size()) return std::nullopt;
  const std::string_view spelling = secret->second[*number];
  if (*begin > spelling.size()) return std::nullopt;
  return spelling.substr(*begin, *length);
}

std::string SecretValues::restored(std::string_view text) const {
  std::string out;
  for (std::size_t at = 0; !empty() && (at = text.find(kAliasStart)) != std::string_view::npos;) {
    out += text.substr(0, at);
    text.remove_prefix(at + kAliasStart.size());
    const std::size_t end = text.substr(0, kLongestAddress).find(')');
    const auto meaning =
        end == std::string_view::npos ? std::nullopt : meaning_of(text.substr(0, end));
    out += meaning.value_or(kAliasStart);
    if (meaning) text.remove_prefix(end + 1);
  }
  out += text;
  return out;
}

bool has_alias(std::string_view text) { return contains(text, kAliasStart); }

}  // namespace coord
