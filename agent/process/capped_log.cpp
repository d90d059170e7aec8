#include "agent/process/capped_log.h"

#include <fmt/core.h>

#include <algorithm>

namespace coord {

void CappedLog::write(std::string_view bytes) {
  while (!bytes.empty()) {
    std::string_view part;
    if (is_passing_on()) {
      part = bytes.substr(0, kHeadBytes - total_);
      sink_(part);
    } else {
      const std::size_t at = (total_ - kHeadBytes) % kTailBytes;
      part = bytes.substr(0, kTailBytes - at);
      ring_.reserve(kTailBytes);
      ring_.replace(at, part.size(), part);
    }
    total_ += part.size();
    bytes.remove_prefix(part.size());
  }
}

void CappedLog::finish() {
  if (total_ > kHeadBytes + kTailBytes) {
    sink_(fmt::format(
        "\n[coord cut {} bytes here: a log keeps its first {} MiB and its last {} MiB]\n",
        total_ - kHeadBytes - kTailBytes, kHeadBytes >> 20, kTailBytes >> 20));
    const auto oldest = static_cast<std::ptrdiff_t>((total_ - kHeadBytes) % kTailBytes);
    std::rotate(ring_.begin(), ring_.begin() + oldest, ring_.end());
  }
  if (!ring_.empty()) sink_(ring_);
  ring_ = std::string();
}

}  // namespace coord
