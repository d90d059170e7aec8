// A run's coverage as reports for other tools and for people.
#pragma once

#include <string_view>
#include "common/coverage/source_coverage.h"
#include "common/model/coverage.h"
#include "coordinator/coverage/changed_lines.h"
#include "coordinator/workspace/secret_values.h"

namespace coord {

// A package for each folder, and a class for each file.
std::string cobertura_text(const SourceCoverage& coverage, std::string_view root);

struct HtmlCoverage {
  const SourceCoverage& sources;  // With aliases, like the summary.
  const CoverageSummary& summary;
  const ChangedLines& changed;
  Strings gaps;
  fs::path root;
  // Agents name the files, so only the text of those in these folders is shown.
  std::set<fs::path> source_folders;
  const SecretValues& secrets;
};

// Writes index.html, and a page for each file. They need no network.
Result<> write_coverage_pages(const fs::path& folder, const HtmlCoverage& report);

}  // namespace coord
