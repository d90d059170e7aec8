#include "common/base/size.h"

#include <fmt/format.h>

#include <array>

#include "common/base/text.h"

namespace coord {

std::optional<double> parse_size(std::string_view text) {
  constexpr double kMostBytes = 1e15;
  static constexpr auto kUnits =
      std::to_array<std::pair<std::string_view, double>>({{"B", 1},
                                                          {"kB", 1e3},
                                                          {"KB", 1e3},
                                                          {"MB", 1e6},
                                                          {"GB", 1e9},
                                                          {"TB", 1e12},
                                                          {"KiB", 0x1p10},
                                                          {"MiB", 0x1p20},
                                                          {"GiB", 0x1p30},
                                                          {"TiB", 0x1p40}});
  text = trim(text);
  if (text == "0") return 0;
  for (const auto& [unit, bytes] : kUnits) {
    if (!text.ends_with(unit)) continue;
    const auto count = parse_number<double>(trim(text.substr(0, text.size() - unit.size())));
    if (count && *count >= 0 && *count * bytes <= kMostBytes) return *count * bytes;
  }
  return std::nullopt;
}

std::string format_size(std::uint64_t bytes) {
  std::string text = fmt::format("{} B", bytes);
  auto size = static_cast<double>(bytes);
  for (const char* unit : {"KiB", "MiB", "GiB", "TiB"}) {
    if ((size /= 1024) >= 1) text = fmt::format("{:.1f} {}", size, unit);
  }
  return text;
}

}  // namespace coord
