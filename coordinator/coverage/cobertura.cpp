#include "coordinator/coverage/reports.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "common/base/version.h"
#include "common/os/files.h"
#include "coordinator/coverage/markup.h"

namespace coord {
namespace {

std::string rates_of(const CoverageTotals& totals) {
  const auto rate = [](std::size_t hit, std::size_t all) {
    return all == 0 ? 1.0 : static_cast<double>(hit) / static_cast<double>(all);
  };
  return fmt::format(R"(line-rate="{:.6g}" branch-rate="{:.6g}" complexity="0")",
                     rate(totals.lines_hit, totals.lines),
                     rate(totals.branches_hit, totals.branches));
}

std::string class_of(const fs::path& path, const FileCoverage& file) {
  // Some readers keep a count in 32 bits.
  constexpr std::uint64_t kMostHits = 0x7fffffff;
  std::string xml = fmt::format("<class name=\"{}\" filename=\"{}\" {}><methods/><lines>\n",
                                markup_text(path.filename().native()), markup_text(path.native()),
                                rates_of(totals_of(file)));
  const auto branches = branches_by_line(file);
  for (const LineCount& one : file.lines) {
    xml += fmt::format(R"(<line number="{}" hits="{}")", one.line, std::min(one.count, kMostHits));
    if (const auto found = branches.find(one.line); found != branches.end()) {
      const BranchTally& tally = found->second;
      xml += fmt::format(" branch=\"true\" condition-coverage=\"{}% ({}/{})\"",
                         100 * tally.taken / tally.all, tally.taken, tally.all);
    }
    xml += "/>\n";
  }
  return xml + "</lines></class>\n";
}

}  // namespace

std::string cobertura_text(const SourceCoverage& coverage, std::string_view root) {
  struct Package {
    CoverageTotals totals;
    std::string classes;
  };
  std::map<std::string, Package> packages;
  for (const auto& [path, file] : coverage.files()) {
    std::string name = fs::path(path).parent_path().relative_path();
    std::replace(name.begin(), name.end(), '/', '.');
    Package& package = packages[name.empty() ? "." : name];
    package.totals += totals_of(file);
    package.classes += class_of(path, file);
  }
  const CoverageTotals all = totals_of(coverage);
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<coverage version=\"coord {}\" timestamp=\"{}000\" lines-valid=\"{}\" lines-covered=\"{}\" "
      "branches-valid=\"{}\" branches-covered=\"{}\" {}>\n"
      "<sources><source>{}</source></sources>\n<packages>\n",
      version(), std::time(nullptr), all.lines, all.lines_hit, all.branches, all.branches_hit,
      rates_of(all), markup_text(root));
  for (const auto& [name, package] : packages) {
    xml += fmt::format("<package name=\"{}\" {}><classes>\n{}</classes></package>\n",
                       markup_text(name), rates_of(package.totals), package.classes);
  }
  return xml + "</packages>\n</coverage>\n";
}

}  // namespace coord
