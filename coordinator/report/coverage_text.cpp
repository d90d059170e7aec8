#include "coordinator/report/coverage_text.h"

#include <fmt/core.h>

#include "common/base/json_layout.h"
#include "common/model/coverage_words.h"

namespace coord {
namespace {

void write_diff_json(JsonWriter& out, const DiffCoverage& diff) {
  out.open('{');
  out.key("base").text(diff.base);
  out.key("lines").natural(diff.lines);
  out.key("lines_hit").natural(diff.lines_hit);
  out.key("uncovered").open('{');
  for (const auto& [path, lines] : diff.uncovered) {
    out.key(valid_utf8(path)).open('[');
    for (const auto line : lines) out.integer(line);
    out.close(']');
  }
  out.close('}');
  out.close('}');
}

}  // namespace

std::string coverage_lines(const CoverageSummary& coverage) {
  if (coverage.lines == 0) return "Coverage  none (incomplete)\n";
  const auto share = [](std::size_t hit, std::size_t all, std::string_view what) {
    return fmt::format("{} of {} ({} of {})", percent_hit(hit, all), what, hit, all);
  };
  std::string text = "Coverage  " + share(coverage.lines_hit, coverage.lines, "lines");
  if (coverage.branches > 0)
    text += ", " + share(coverage.branches_hit, coverage.branches, "branches");
  text += coverage.complete ? "\n" : ", incomplete\n";
  if (!coverage.diff) return text;
  const DiffCoverage& diff = *coverage.diff;
  if (diff.lines == 0)
    return text + fmt::format("Changes   no measured line differs from {}\n", one_line(diff.base));
  return text + fmt::format("Changes   {} since {}{}{}\n",
                            share(diff.lines_hit, diff.lines, "changed lines"), one_line(diff.base),
                            diff.uncovered.empty() ? "" : "; not covered:", uncovered_lines(diff));
}

void write_coverage_json(JsonWriter& out, const CoverageSummary& coverage) {
  out.open('{');
  out.key("branches").natural(coverage.branches);
  out.key("branches_hit").natural(coverage.branches_hit);
  out.key("complete").boolean(coverage.complete);
  if (coverage.diff) write_diff_json(out.key("diff"), *coverage.diff);
  out.key("lines").natural(coverage.lines);
  out.key("lines_hit").natural(coverage.lines_hit);
  write_texts(out.key("missing"), coverage.missing);
  out.close('}');
}

}  // namespace coord
