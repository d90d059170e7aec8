#include "agent/process/line_finder.h"

#include <cstring>
#include <map>

namespace coord {

void LineFinder::feed(std::string_view bytes, const LineSplitter::OnLine& on_line) {
  constexpr std::size_t kLongestLine = 32 << 10;
  constexpr std::size_t kLineOverlap = 1 << 10;
  if (const void* last = bytes.empty() ? nullptr : memrchr(bytes.data(), '\n', bytes.size())) {
    const std::size_t first_end = bytes.find('\n');
    const std::size_t last_end = static_cast<const char*>(last) - bytes.data();
    search(unsearched_.append(bytes.substr(0, first_end)), on_line);
    search(bytes.substr(first_end, last_end - first_end), on_line);
    unsearched_.clear();
    bytes.remove_prefix(last_end + 1);
  }
  unsearched_ += bytes;
  if (unsearched_.size() < kLongestLine) return;
  search(unsearched_, on_line);
  unsearched_.erase(0, unsearched_.size() - kLineOverlap);
}

void LineFinder::finish(const LineSplitter::OnLine& on_line) {
  search(unsearched_, on_line);
  unsearched_.clear();
}

void LineFinder::search(std::string_view text, const LineSplitter::OnLine& on_line) const {
  std::map<std::size_t, std::string_view> lines;
  for (const std::string& word : words_) {
    for (std::size_t from = 0; from < text.size();) {
      const void* found = memmem(text.data() + from, text.size() - from, word.data(), word.size());
      if (found == nullptr) break;
      const std::size_t at = static_cast<const char*>(found) - text.data();
      const std::size_t start = text.rfind('\n', at) + 1;
      from = std::min(text.find('\n', at), text.size());
      lines.emplace(start, text.substr(start, from - start));
    }
  }
  for (const auto& [start, line] : lines) on_line(line);
}

}  // namespace coord
