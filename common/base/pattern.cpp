#include "common/base/pattern.h"

#include <re2/re2.h>

#include <algorithm>

#include "common/base/record.h"

namespace coord {
namespace {

// In RE2 not even `.` matches a byte that isn't UTF-8, so one would hide a match around it. This is
// `text`, or else `copy` with ASCII's substitute for each such byte, which keeps all offsets.
std::string_view searchable(std::string_view text, std::string& copy) {
  constexpr std::uint64_t kTopBits = 0x8080808080808080;
  for (std::size_t at = 0; at < text.size();) {
    if (const auto word = record_at<std::uint64_t>(text, at); word && (*word & kTopBits) == 0) {
      at += sizeof *word;
    } else if (const std::size_t length = utf8_length(text.substr(at)); length > 0) {
      at += length;
    } else {
      if (copy.empty()) copy = text;
      copy[at++] = '\x1a';
    }
  }
  return copy.empty() ? text : copy;
}

}  // namespace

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
  std::string copy;
  const std::string_view seen = searchable(text, copy);
  return regex_->Match({seen.data(), seen.size()}, begin, end, RE2::UNANCHORED, nullptr, 0);
}

int Pattern::group_count() const { return regex_->NumberOfCapturingGroups(); }

std::vector<Strings> Pattern::all_matches(std::string_view text) const {
  std::string copy;
  const std::string_view seen = searchable(text, copy);
  std::vector<Strings> matches;
  std::vector<re2::StringPiece> groups(group_count() + 1);
  std::size_t begin = 0;
  while (begin <= text.size() &&
         regex_->Match({seen.data(), seen.size()}, begin, text.size(), RE2::UNANCHORED,
                       groups.data(), static_cast<int>(groups.size()))) {
    Strings& match = matches.emplace_back();
    for (const re2::StringPiece group : groups)
      match.emplace_back(group.empty() ? ""
                                       : text.substr(group.data() - seen.data(), group.size()));
    begin = groups[0].data() - seen.data() + std::max<std::size_t>(groups[0].size(), 1);
  }
  return matches;
}

}  // namespace coord
