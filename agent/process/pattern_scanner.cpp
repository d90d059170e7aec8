#include "agent/process/pattern_scanner.h"

namespace coord {
namespace {

constexpr std::size_t kWindowBytes = 1 << 20;
constexpr std::size_t kOverlapBytes = 64 << 10;

}  // namespace

PatternScanner::PatternScanner(const Strings& patterns) {
  for (const std::string& source : patterns) {
    if (auto pattern = Pattern::compile(source))
      unmatched_.emplace_back(source, std::move(*pattern));
  }
}

void PatternScanner::feed(std::string_view bytes) {
  if (unmatched_.empty()) return;
  window_ += bytes;
  if (window_.size() < kWindowBytes) return;
  // The last byte is only context too, so that `$` doesn't take the window's end for the stream's.
  search(window_.size() - 1);
  window_.erase(0, window_.size() - kOverlapBytes - 2);
  begin_ = 1;
}

const Strings& PatternScanner::matched() {
  if (window_.size() > begin_) search(window_.size() - 1);
  return matched_;
}

Strings PatternScanner::finish() {
  search(window_.size());
  return matched_;
}

void PatternScanner::search(std::size_t end) {
  std::erase_if(unmatched_, [&](const auto& wanted) {
    if (!wanted.second.found_in(window_, begin_, end)) return false;
    matched_.push_back(wanted.first);
    return true;
  });
}

}  // namespace coord
