// What one node measured in one attempt. Paths are relative to the root where they are under it,
// so that all nodes agree on them.
#pragma once

#include "common/base/result.h"
#include "common/base/text.h"
#include "common/coverage/executed.h"
#include "common/coverage/source_coverage.h"

namespace coord {

struct CoveragePart {
  Executed python;              // Its contexts don't travel.
  bool relative_paths = false;  // The project's configuration has `relative_files`.
  // From gcov or llvm, and from an Analysis of any tool.
  SourceCoverage sources;
  Strings gaps;             // Why this is less than what ran.
  bool was_killed = false;  // One of them is a process that ended without saving.

  [[nodiscard]] std::string to_text() const;
  static Result<CoveragePart> from_text(std::string_view text);
};

// The part that an Analysis leaves in $COORD_OUT.
inline constexpr std::string_view kAnalysisFile = "analysis.json";

}  // namespace coord
