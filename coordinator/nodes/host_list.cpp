#include "coordinator/nodes/host_list.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <map>
#include <utility>

namespace coord {
namespace {

constexpr std::size_t kLongestDestination = 255;
constexpr std::string_view kHostListHint = "\n  hint: write it like gpu[01-04,7],user@big";

auto too_many_hosts() { return fail("the list has over {} hosts", kMaxHosts); }

// "08-10,3" gives 08, 09, 10 and 3.
Result<Strings> expand_ranges(std::string_view ranges) {
  Strings numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const auto ends = split(range, '-');
    const auto first = parse_number<std::uint32_t>(ends.front());
    const auto last = parse_number<std::uint32_t>(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last)
      return fail("{} is not a number or a rising range{}", quote(range), kHostListHint);
    if (numbers.size() + (*last - *first) >= kMaxHosts) return too_many_hosts();
    for (std::uint64_t number = *first; number <= *last; ++number)
      numbers.push_back(fmt::format("{:0{}}", number, ends.front().size()));
  }
  return numbers;
}

Result<Strings> expand_pattern(std::string_view pattern) {
  Strings names{""};
  for (std::string_view rest = pattern; !rest.empty();) {
    Result<Strings> parts = Strings{std::string(rest.substr(0, rest.find('[')))};
    if (rest.starts_with('[')) {
      const std::size_t close = rest.find(']');
      if (close == std::string_view::npos)
        return fail("{} lacks a ]{}", quote(pattern), kHostListHint);
      parts = expand_ranges(rest.substr(1, close - 1));
      COORD_TRY(parts);
      rest.remove_prefix(close + 1);
    } else {
      rest.remove_prefix(parts->front().size());
    }
    if (names.size() * parts->size() > kMaxHosts) return too_many_hosts();
    if (names.front().size() + parts->front().size() > kLongestDestination)
      return fail("{} is too long for a host", quote(pattern));
    Strings longer;
    for (const std::string& name : names) {
      for (const std::string& part : *parts) longer.push_back(name + part);
    }
    names = std::move(longer);
  }
  return names;
}

bool is_destination(std::string_view text) {
  const std::string host = host_of(text);
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("._-:%@+", {&c, 1});
  };
  return !host.empty() && !host.starts_with('-') && !text.starts_with('-') &&
         !text.starts_with('@') && std::all_of(text.begin(), text.end(), is_plain);
}

// At commas outside brackets.
std::vector<std::string_view> split_patterns(std::string_view text) {
  std::vector<std::string_view> patterns;
  bool inside = false;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    if (i == text.size() || (text[i] == ',' && !inside)) {
      patterns.push_back(trim(text.substr(start, i - start)));
      start = i + 1;
    } else if (text[i] == '[' || text[i] == ']') {
      inside = text[i] == '[';
    }
  }
  return patterns;
}

}  // namespace

std::string host_of(std::string_view destination) {
  return std::string(destination.substr(destination.rfind('@') + 1));
}

Result<Strings> parse_host_list(std::string_view text) {
  Strings destinations;
  std::map<std::string, std::string> by_host;
  for (const std::string_view pattern : split_patterns(text)) {
    const auto expanded = expand_pattern(pattern);
    COORD_TRY(expanded);
    for (const std::string& destination : *expanded) {
      if (!is_destination(destination))
        return fail("{} is not a host{}", quote(destination), kHostListHint);
      const auto [known, is_new] = by_host.emplace(host_of(destination), destination);
      if (known->second != destination)
        return fail("{} and {} are the same host", quote(known->second), quote(destination));
      if (is_new) destinations.push_back(destination);
    }
    if (destinations.size() > kMaxHosts) return too_many_hosts();
  }
  return destinations;
}

Result<Strings> split_shell_words(std::string_view text) {
  Strings words;
  bool in_word = false;
  char open_quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (open_quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const std::string_view next = text.substr(i + 1, 1);
    if (c == '\\' && !next.empty() &&
        (open_quote == 0 || (open_quote == '"' && contains("\"\\$`", next)))) {
      words.back() += text[++i];
    } else if (open_quote == 0 ? c == '"' || c == '\'' : c == open_quote) {
      open_quote = open_quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (open_quote != 0) return fail("{} lacks a closing {}", quote(text), open_quote);
  return words;
}

}  // namespace coord
