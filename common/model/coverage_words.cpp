#include "common/model/coverage_words.h"

#include <fmt/core.h>

namespace coord {
namespace {

std::string line_ranges(const std::vector<int>& lines) {
  Strings ranges;
  for (std::size_t first = 0, last = 0; first < lines.size(); first = ++last) {
    while (last + 1 < lines.size() && lines[last + 1] - 1 == lines[last]) ++last;
    ranges.push_back(first == last ? std::to_string(lines[first])
                                   : fmt::format("{}-{}", lines[first], lines[last]));
  }
  return join(ranges, ", ");
}

}  // namespace

std::string percent_hit(std::size_t hit, std::size_t all) {
  const std::size_t per_mille = all == 0 ? 1000 : 1000 * hit / all;
  return fmt::format("{}.{}%", per_mille / 10, per_mille % 10);
}

std::string uncovered_lines(const DiffCoverage& diff) {
  constexpr std::size_t kListedFiles = 20;
  std::string text;
  std::size_t listed = 0;
  for (const auto& [path, lines] : diff.uncovered) {
    if (listed++ == kListedFiles)
      return text + fmt::format("\n  and {} more", diff.uncovered.size() - kListedFiles);
    text += fmt::format("\n  {}: {}", one_line(path), shorten(line_ranges(lines), 400));
  }
  return text;
}

}  // namespace coord
