#include "coordinator/report/coverage_text.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "common/model/coverage_words.h"

namespace coord {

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

std::string coverage_as_json(const CoverageSummary& coverage) {
  nlohmann::json json{
      {"complete", coverage.complete},         {"lines", coverage.lines},
      {"lines_hit", coverage.lines_hit},       {"branches", coverage.branches},
      {"branches_hit", coverage.branches_hit}, {"missing", nlohmann::json::array()}};
  for (const std::string& shard : coverage.missing) json["missing"].push_back(valid_utf8(shard));
  if (const auto& diff = coverage.diff) {
    json["diff"] = {{"base", valid_utf8(diff->base)},
                    {"lines", diff->lines},
                    {"lines_hit", diff->lines_hit},
                    {"uncovered", nlohmann::json::object()}};
    for (const auto& [path, lines] : diff->uncovered)
      json["diff"]["uncovered"][valid_utf8(path)] = lines;
  }
  return json.dump();
}

}  // namespace coord
