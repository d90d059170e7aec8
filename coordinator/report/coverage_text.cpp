#include "coordinator/report/coverage_text.h"

namespace coord {

std::string coverage_lines(const CoverageSummary& coverage) {
  if (coverage.lines == 0) return "Coverage  none (incomplete)\n";
  // Rounded down, so that 100% means all.
  const std::size_t per_mille = 1000 * coverage.lines_hit / coverage.lines;
  return fmt::format("Coverage  {}.{}% of lines ({} of {}){}\n", per_mille / 10, per_mille % 10,
                     coverage.lines_hit, coverage.lines, coverage.complete ? "" : ", incomplete");
}

std::string coverage_as_json(const CoverageSummary& coverage) {
  return fmt::format(R"({{"complete":{},"lines":{},"lines_hit":{}}})", coverage.complete,
                     coverage.lines, coverage.lines_hit);
}

}  // namespace coord
