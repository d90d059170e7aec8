#pragma once

#include "common/model/coverage.h"
#include "coordinator/coverage/changed_lines.h"
#include "coordinator/workspace/secret_values.h"

namespace coord {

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
