#include "common/base/pattern.h"

#include <re2/re2.h>

namespace coord {

Result<Pattern> Pattern::compile(std::string_view source) {
  RE2::Options options;
  options.set_log_errors(false);
  constexpr std::string_view kLineAnchors = "(?m)";
  auto regex = std::make_shared<const RE2>(fmt::format("{}{}", kLineAnchors, source), options);
  if (regex->ok()) return Pattern(std::move(regex));
  std::string why = regex->error();
  if (const std::size_t at = why.find(kLineAnchors); at != std::string::npos) {
    why.erase(at, kLineAnchors.size());
  }
  return fail("{} is not an RE2 pattern: {}", quote(source), one_line(shorten(why, 200)));
}

bool Pattern::found_in(std::string_view text) const { return found_in(text, 0, text.size()); }

bool Pattern::found_in(std::string_view text, std::size_t begin, std::size_t end) const {
  return regex_->Match({text.data(), text.size()}, begin, end, RE2::UNANCHORED, nullptr, 0);
}

int Pattern::group_count() const { return regex_->NumberOfCapturingGroups(); }

std::vector<Strings> Pattern::all_matches(std::string_view text) const {
  std::vector<Strings> matches;
  std::vector<re2::StringPiece> groups(group_count() + 1);
  std::size_t begin = 0;
  while (begin <= text.size() &&
         regex_->Match({text.data(), text.size()}, begin, text.size(), RE2::UNANCHORED,
                       groups.data(), static_cast<int>(groups.size()))) {
    Strings& match = matches.emplace_back();
    for (const re2::StringPiece group : groups) match.emplace_back(group.begin(), group.end());
    begin = groups[0].data() - text.data() + std::max<std::size_t>(groups[0].size(), 1);
  }
  return matches;
}

}  // namespace coord
