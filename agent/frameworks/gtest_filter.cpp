#include "agent/frameworks/gtest_filter.h"

#include <algorithm>
#include <set>

namespace coord {
namespace {

constexpr std::size_t kMaxFlagFileBytes = 64 << 20;

std::optional<std::string> value_of_flag(std::string_view word, std::string_view name) {
  for (const std::string_view prefix : {"--gtest_", "--gtest-", "-gtest_", "-gtest-"}) {
    const std::string start = fmt::format("{}{}=", prefix, name);
    if (word.starts_with(start)) return std::string(word.substr(start.size()));
  }
  return std::nullopt;
}

// A filter has no way to quote its own signs, which a generated name may hold.
std::string as_pattern(std::string name) {
  std::replace_if(
      name.begin(), name.end(), [](char c) { return c == ':' || c == '-' || c == '*'; }, '?');
  return name;
}

// The ends of `pattern` that are left to match once it has matched `prefix`.
Strings remainders(std::string_view pattern, std::string_view prefix) {
  std::set<std::size_t> places{0};
  for (const char c : prefix) {
    std::set<std::size_t> next;
    for (std::size_t at : places) {
      for (; at < pattern.size() && pattern[at] == '*'; ++at) next.insert(at);
      if (at < pattern.size() && (pattern[at] == c || pattern[at] == '?')) next.insert(at + 1);
    }
    places = std::move(next);
  }
  Strings ends;
  for (const std::size_t at : places) ends.emplace_back(pattern.substr(at));
  return ends;
}

}  // namespace

std::string gtest_flag_of(const Launch& launch, std::string_view name, std::string value) {
  for (const std::string& word : launch.argv) {
    value = value_of_flag(word, name).value_or(value);
    const auto file = value_of_flag(word, "flagfile");
    if (!file) continue;
    const std::string flags =
        read_file(fs::path(launch.cwd) / *file, kMaxFlagFileBytes).value_or("");
    for (const std::string_view line : split(flags, '\n'))
      value = value_of_flag(line, name).value_or(value);
  }
  return value;
}

std::string gtest_filter_of(const Launch& launch) {
  std::string filter = "*";
  for (const char* name : {"TESTBRIDGE_TEST_ONLY", "GTEST_FILTER"}) {
    if (launch.env.contains(name)) filter = launch.env.at(name);
  }
  return gtest_flag_of(launch, "filter", filter);
}

std::string gtest_filter_for(const Strings& ids) {
  Strings patterns;
  for (const std::string& id : ids) patterns.push_back(as_pattern(id));
  return ids.empty() ? "-*" : join(patterns, ":");
}

std::string narrow_gtest_filter(std::string_view filter, const CaseShare& share) {
  const std::size_t dash = filter.find('-');
  const std::string_view wanted = dash == 0 ? "*" : filter.substr(0, dash);
  Strings taken;
  Strings left;
  if (dash != std::string_view::npos) left.emplace_back(filter.substr(dash + 1));
  if (share.is_rest && !wanted.empty()) taken.emplace_back(wanted);
  for (const std::string& suite : share.units) {
    const std::string start = as_pattern(suite) + ".";
    if (share.is_rest) {
      left.push_back(start + "*");
      continue;
    }
    for (const std::string_view pattern : split(wanted, ':')) {
      for (const std::string& end : remainders(pattern, suite + ".")) taken.push_back(start + end);
    }
  }
  return taken.empty() ? "-*" : join(taken, ":") + "-" + join(left, ":");
}

}  // namespace coord
