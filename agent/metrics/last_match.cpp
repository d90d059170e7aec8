#include "agent/metrics/last_match.h"

#include <algorithm>

namespace coord {
namespace {

constexpr std::size_t kWindowBytes = 256 << 10;
constexpr std::size_t kSpanBytes = 16 << 10;

// Where the stream can be cut within a span from `from`, without making "23 ms" of "123 ms".
std::size_t cut_after(std::string_view text, std::size_t from) {
  const std::string_view span = text.substr(from, kSpanBytes);
  std::size_t gap = span.find('\n');
  if (gap == std::string_view::npos) gap = span.find_first_of("\r\t ");
  return from + (gap == std::string_view::npos ? 0 : gap);
}

}  // namespace

void LastMatch::feed(std::string_view bytes) {
  window_ += bytes;
  if (window_.size() < kWindowBytes) return;
  const std::size_t end = cut_after(window_, window_.size() - kSpanBytes);
  search(std::string_view(window_).substr(0, end));
  window_.erase(0, cut_after(window_, end - 2 * kSpanBytes));
}

std::optional<std::string> LastMatch::finish() {
  search(window_);
  return found_;
}

void LastMatch::search(std::string_view text) {
  const std::vector<Strings> matches = pattern_.all_matches(text);
  if (matches.empty()) return;
  const Strings& last = matches.back();
  const auto group = std::find_if(last.begin() + (last.size() > 1 ? 1 : 0), last.end(),
                                  [](const std::string& one) { return !one.empty(); });
  found_ = group == last.end() ? std::string() : *group;
}

}  // namespace coord
