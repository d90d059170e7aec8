#include "coordinator/manifest/yaml_mistakes.h"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/manifest/limits.h"
#include "coordinator/manifest/odd_spaces.h"

namespace coord::manifest {
namespace {

constexpr std::string_view kBlank = " \t\n";
// yaml-cpp queues a token for each bracket before it checks their depth.
constexpr std::size_t kMaxBracketRun = 10'000;

// Whether the quote that starts `text` is closed within it.
bool quote_closes(std::string_view text) {
  const char mark = text.front();
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (mark == '"' ? text[i] == '\\' : text.substr(i, 2) == "''") {
      ++i;
    } else if (text[i] == mark) {
      return true;
    }
  }
  return false;
}

bool starts_with_quote(std::string_view text) {
  return text.starts_with('"') || text.starts_with('\'');
}

Diagnostic unclosed_quote(Position at) {
  return {at, "this quote is never closed", "add the closing quote"};
}

Diagnostic unquoted_placeholder(Position at) {
  return {at, "a placeholder inside [...] or {...} needs quotes",
          "write it like [\"${{ file }}\"], or give each value a line of its own"};
}

std::optional<Diagnostic> bad_indentation(const Source& source, std::size_t number) {
  const std::string_view line = source.line_text(number);
  const std::size_t end = line.find_first_not_of(' ');
  if (end == std::string::npos || trim(line).empty() || trim(line).starts_with('#'))
    return std::nullopt;
  const Position at{&source, source.line_start(number) + end};
  if (line[end] == '\t') {
    return Diagnostic{at, "this line is indented with a tab", "YAML allows only spaces here"};
  }
  return std::nullopt;
}

// Where the value of a line like `- key: value` starts.
std::size_t value_start(std::string_view line) {
  std::size_t start = line.find_first_not_of(" -");
  if (start == std::string::npos || line[start] == '#') return std::string::npos;
  const std::size_t colon = line.find(": ", start);
  if (colon == std::string::npos || starts_with_quote(line.substr(start))) return start;
  return line.find_first_not_of(' ', colon + 1);
}

// The parser notices an open quote only at the next one, which may be many lines on.
std::optional<Diagnostic> open_quote_before(Position at) {
  const Source& source = *at.source;
  const std::size_t last = source.line_at(at.offset);
  for (std::size_t number = last; number > 0; --number) {
    const std::string_view line = source.line_text(number);
    const std::size_t start = value_start(line);
    if (start != std::string::npos && starts_with_quote(line.substr(start)) &&
        !quote_closes(line.substr(start))) {
      return unclosed_quote({&source, source.line_start(number) + start});
    }
    if (number < last && line.find_first_of("\"'") != std::string::npos) break;
  }
  return std::nullopt;
}

// The last `[` or `{` before `at` that is still open.
Position open_bracket_before(Position at) {
  const std::string_view text = at.source->text();
  std::size_t closed = 0;
  for (std::size_t i = at.offset; i-- > 0;) {
    if (text[i] == ']' || text[i] == '}') ++closed;
    if ((text[i] == '[' || text[i] == '{') && closed-- == 0) return {at.source, i};
  }
  return at;
}

// Where the word around `offset` starts.
std::size_t word_start(std::string_view text, std::size_t offset) {
  return offset == 0 ? 0 : text.find_last_of(" \t\n[{,", offset - 1) + 1;
}

}  // namespace

Diagnostic nested_too_deep(Position at) {
  return {at, fmt::format("lists and maps are nested more than {} deep", kMaxDepth),
          "look for brackets that are never closed"};
}

std::optional<Diagnostic> unreadable_text(const Source& source) {
  const std::string_view text = source.text();
  std::size_t bracket_run = 0;
  for (std::size_t i = 0; i < text.size();) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const std::size_t length = byte < 0x80 ? 1 : utf8_length(text.substr(i));
    const Position at{&source, i};
    if (length == 0) {
      return Diagnostic{at, fmt::format("byte 0x{:02x} is not valid UTF-8", byte),
                        "save the file as UTF-8"};
    }
    if (byte < ' ' && byte != '\t' && byte != '\n') {
      return Diagnostic{at,
                        byte == 0 ? "the file holds a NUL byte"
                                  : fmt::format("the file holds control character 0x{:02x}", byte),
                        "remove it, or write it as an escape in double quotes, like \"\\x1b\""};
    }
    if (byte > ' ') bracket_run = byte == '[' || byte == '{' ? bracket_run + 1 : 0;
    if (bracket_run > kMaxBracketRun) return nested_too_deep(at);
    i += length;
  }
  return std::nullopt;
}

std::optional<Diagnostic> misread_scalar(Position start, std::string_view text, bool block_key) {
  const Source& source = *start.source;
  if (block_key) {
    if (auto mistake = bad_indentation(source, source.line_at(start.offset))) return mistake;
  }
  const std::string_view written = source.text().substr(start.offset);
  if (starts_with_quote(written)) {
    return quote_closes(written) ? std::nullopt : std::optional(unclosed_quote(start));
  }
  if (text.ends_with('$') && written.starts_with(text) &&
      written.substr(text.size()).starts_with("{{")) {
    return unquoted_placeholder({&source, start.offset + text.size() - 1});
  }
  return std::nullopt;
}

std::optional<Diagnostic> text_after_document(Position start) {
  const std::string_view rest = start.source->text().substr(start.offset);
  const auto lines = split(rest, '\n');
  const bool holds_nothing = std::all_of(lines.begin(), lines.end(), [](std::string_view line) {
    if (line.starts_with("---") || line.starts_with("...")) line.remove_prefix(3);
    return trim(line).empty() || trim(line).starts_with('#');
  });
  if (holds_nothing) return std::nullopt;
  if (rest.starts_with("---")) {
    return Diagnostic{start, "a second YAML document starts here",
                      "a manifest is one document: remove this line, or use \"include\""};
  }
  if (auto mistake = bad_indentation(*start.source, start.source->line_at(start.offset))) {
    return mistake;
  }
  if (auto mistake = odd_space_before_error(start)) return mistake;
  return Diagnostic{start, "unexpected text after the end of the manifest",
                    "look for a stray bracket, or a line indented less than the first one"};
}

Diagnostic explain_syntax_error(Position at, std::string_view message) {
  const Source& source = *at.source;
  const std::string_view text = source.text();
  const std::size_t number = source.line_at(at.offset);
  const std::string_view line = source.line_text(number);
  const std::size_t line_start = source.line_start(number);
  for (const std::size_t near : {number, number - 1}) {
    if (near == 0) continue;
    if (auto mistake = bad_indentation(source, near)) return *mistake;
  }
  if (line.starts_with("<<<<<<<") || contains(text, "\n<<<<<<< ")) {
    return {{&source, text.find("<<<<<<<")}, "the file holds a merge conflict", "resolve it"};
  }
  if (line.starts_with("```")) {
    return {{&source, line_start}, "this line is a Markdown code fence", "remove it"};
  }
  if (auto mistake = odd_space_before_error(at)) return *mistake;
  if (contains(message, "anchor") || contains(message, "alias")) {
    const Position word{&source, word_start(text, at.offset)};
    if (text.substr(word.offset).starts_with('*')) {
      return {word, "YAML reads a value that starts with \"*\" as an alias, and no anchor fits it",
              "put a glob in quotes, like \"*.py\"; an alias *name needs &name above it"};
    }
  }
  if (contains(message, "escape") || contains(message, "hex")) {
    return {at, "a backslash in double quotes starts an escape, and this is not a valid one",
            "put a pattern in single quotes, like '\\d+'"};
  }
  if (auto mistake = open_quote_before(at)) return *mistake;
  if (contains(message, "flow")) {
    const std::size_t placeholder = text.rfind("${{", at.offset);
    if (placeholder != std::string::npos && placeholder + 1 == at.offset) {
      return unquoted_placeholder({&source, placeholder});
    }
    if (contains(message, "not found")) {
      return {open_bracket_before(at), "this bracket is not closed where YAML expects it",
              "close it, and put quotes around values in it that hold any of , [ ] { } ? :"};
    }
  }
  const std::size_t value = value_start(line);
  const char first = value == std::string::npos ? ' ' : line[value];
  if (contains("\"'[{@`%", std::string_view(&first, 1)) && line_start + value <= at.offset) {
    return {at, fmt::format("YAML gives a meaning to the {} that starts this value", first),
            "remove what follows its end, or put the whole value in quotes or under \"|\""};
  }
  if (contains(message, "illegal map value")) {
    return {at, "YAML can't start a map here",
            "check the indentation and the colon of the line above; put a value that holds "
            "\": \" in quotes"};
  }
  return {at, fmt::format("this is not valid YAML ({})", shorten(message, 200)),
          "check that keys of one map line up, and that a space follows each colon"};
}

Position skip_properties(Position at) {
  const std::string_view text = at.source->text();
  // A value has at most one anchor and one tag.
  for (int i = 0; i < 2 && at.offset < text.size(); ++i) {
    if (text[at.offset] != '&' && text[at.offset] != '!') break;
    const std::size_t next = text.find_first_not_of(kBlank, text.find_first_of(kBlank, at.offset));
    at.offset = std::min(next, text.size());
  }
  return at;
}

Position place_of_empty(Position next_token) {
  const std::string_view before = next_token.source->text().substr(0, next_token.offset);
  const std::size_t last = before.find_last_not_of(kBlank);
  return last != std::string::npos && before[last] == '-' ? Position{next_token.source, last}
                                                          : next_token;
}

}  // namespace coord::manifest
