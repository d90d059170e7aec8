#include "coordinator/manifest/diagnostics.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace coord::manifest {
namespace {

constexpr std::size_t kMaxShown = 30;
constexpr std::size_t kWindowBytes = 80;  // On each side of the caret.
constexpr std::size_t kLongestComparedName = 63;
constexpr std::size_t kMaxListedNames = 12;

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

std::size_t count_characters(std::string_view text) {
  return text.size() - std::count_if(text.begin(), text.end(), is_continuation);
}

// Chinese, Japanese and Korean text and emoji take two columns of a terminal.
std::size_t terminal_width(std::string_view text) {
  const auto starts_wide = [](unsigned char byte) { return byte >= 0xE3; };
  return count_characters(text) + std::count_if(text.begin(), text.end(), starts_wide);
}

std::size_t character_start(std::string_view text, std::size_t offset) {
  for (int i = 0; i < 3 && offset > 0 && offset < text.size(); ++i) {
    if (is_continuation(text[offset])) --offset;
  }
  return std::min(offset, text.size());
}

// The edit distance, in which case is free and a swap of neighbours costs one.
std::size_t distance(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) {
    return std::tolower(x) == std::tolower(y);
  };
  std::array<std::array<std::size_t, kLongestComparedName + 1>, 3> rows{};
  for (std::size_t i = 0; i <= a.size(); ++i) {
    auto& row = rows[i % 3];
    const auto& above = rows[(i + 2) % 3];
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        row[j] = i + j;
        continue;
      }
      const std::size_t change = same(a[i - 1], b[j - 1]) ? 0 : 1;
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + change});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], rows[(i + 1) % 3][j - 2] + 1);
      }
    }
  }
  return rows[a.size() % 3][b.size()];
}

std::optional<std::string_view> nearest(std::string_view word, const Names& names) {
  if (word.size() > kLongestComparedName) return std::nullopt;
  std::optional<std::string_view> best;
  std::size_t bar = std::max<std::size_t>(word.size() / 3, 1) + 1;
  for (const std::string_view name : names) {
    if (name.size() > kLongestComparedName) continue;
    if (const std::size_t edits = distance(word, name); edits < bar) {
      best = name;
      bar = edits;
    }
  }
  if (best) return best;
  for (const std::string_view name : names) {
    const bool long_enough = std::min(name.size(), word.size()) >= 3;
    if (long_enough && (name.starts_with(word) || word.starts_with(name))) return name;
  }
  return std::nullopt;
}

}  // namespace

std::string render(const Diagnostic& diagnostic, std::string_view severity) {
  const Source& source = *diagnostic.at.source;
  const std::size_t number = source.line_at(diagnostic.at.offset);
  const std::string_view line = source.line_text(number);
  const std::size_t caret = std::min(diagnostic.at.offset - source.line_start(number), line.size());
  const std::size_t begin = character_start(line, caret - std::min(caret, kWindowBytes));
  const std::size_t end = character_start(line, begin + 2 * kWindowBytes);
  const std::string left = (begin > 0 ? "..." : "") + one_line(line.substr(begin, caret - begin));
  const std::string right =
      one_line(line.substr(caret, end - caret)) + (end < line.size() ? "..." : "");
  const std::string margin = std::to_string(number);
  std::string text = fmt::format(
      "{}:{}: {}: {}\n  {} | {}{}\n  {} | {}^", file_and_line(diagnostic.at),
      count_characters(line.substr(0, caret)) + 1, severity, one_line(diagnostic.what), margin,
      left, right, std::string(margin.size(), ' '), std::string(terminal_width(left), ' '));
  if (!diagnostic.hint.empty()) text += "\n  hint: " + one_line(diagnostic.hint);
  return text;
}

void Diagnostics::add(Position at, std::string what, std::string hint) {
  ++reports_;
  if (!places_.emplace(at.source, at.offset).second) return;
  if (fresh_.size() < kMaxShown) {
    fresh_.push_back({at, std::move(what), std::move(hint)});
  } else {
    ++left_out_;
  }
}

bool Diagnostics::would_show(Position at) const {
  return fresh_.size() < kMaxShown && !places_.contains({at.source, at.offset});
}

std::string Diagnostics::take() {
  std::sort(fresh_.begin(), fresh_.end(), [](const Diagnostic& a, const Diagnostic& b) {
    if (a.at.source == b.at.source) return a.at.offset < b.at.offset;
    return a.at.source->name() < b.at.source->name();
  });
  Strings parts;
  for (const Diagnostic& diagnostic : fresh_) parts.push_back(render(diagnostic));
  if (left_out_ > 0) parts.push_back("and " + count_of(left_out_, "more mistake"));
  fresh_.clear();
  left_out_ = 0;
  return join(parts, "\n");
}

std::string suggest(std::string_view word, const Names& names) {
  if (const auto name = nearest(word, names)) return fmt::format("did you mean {}?", quote(*name));
  if (names.empty() || names.size() > kMaxListedNames) return {};
  Strings quoted;
  for (const std::string_view name : names) quoted.push_back(quote(name));
  return (names.size() == 1 ? "there is only " : "choose from ") + join(quoted, ", ");
}

}  // namespace coord::manifest
