#include "coordinator/coverage/gate.h"

#include <fmt/core.h>

#include "common/model/coverage_words.h"

namespace coord {
namespace {

bool falls_short(std::size_t hit, std::size_t all, std::optional<double> percent) {
  // 57 of 100 lines are 57%, whatever a double makes of that.
  constexpr double kSlack = 1e-6;
  return percent && 100 * static_cast<double>(hit) + kSlack < *percent * static_cast<double>(all);
}

}  // namespace

std::vector<Problem> judge_gate(const CoverageGate& gate, const CoverageSummary& coverage) {
  std::vector<Problem> problems;
  const auto add = [&](Problem::Kind kind, std::string text) {
    problems.push_back({.kind = kind, .text = std::move(text)});
  };
  if (!gate.min && !gate.min_diff) return {};
  if (!coverage.complete) {
    add(Problem::Kind::Incomplete, "`coverage_gate` can't pass, since the coverage is incomplete");
    return problems;
  }
  if (falls_short(coverage.lines_hit, coverage.lines, gate.min)) {
    add(Problem::Kind::Failed,
        fmt::format("coverage is {} of lines ({} of {}), but `coverage_gate.min` is {}%",
                    percent_hit(coverage.lines_hit, coverage.lines), coverage.lines_hit,
                    coverage.lines, *gate.min));
  }
  const std::optional<DiffCoverage>& diff = coverage.diff;
  if (gate.min_diff && !diff) {
    add(Problem::Kind::Warning, "`coverage_gate.min_diff` is not judged without --diff-base");
  } else if (diff && falls_short(diff->lines_hit, diff->lines, gate.min_diff)) {
    add(Problem::Kind::Failed,
        fmt::format("coverage is {} of changed lines ({} of {}), but `coverage_gate.min_diff` is "
                    "{}%{}",
                    percent_hit(diff->lines_hit, diff->lines), diff->lines_hit, diff->lines,
                    *gate.min_diff, uncovered_lines(*diff)));
  }
  return problems;
}

}  // namespace coord
