// Paths are relative to the root where they are under it, so that all nodes agree on them.
#pragma once

#include <map>
#include <vector>

#include "common/base/fields.h"
#include "common/base/result.h"

namespace coord {

// A jump between lines, as coverage.py has it: a negative line enters or leaves a function.
using Arc = std::pair<int, int>;

struct ExecutedFile {
  std::vector<int> lines;
  std::vector<Arc> arcs;

  COORD_FIELDS(lines, arcs)
};

// What Python processes executed. It says nothing of what they missed.
struct Executed {
  int version = 1;
  std::map<std::string, ExecutedFile> files;
  bool has_lines_only = false;  // Some process measured no arcs, so `arcs` can't be trusted.
  bool relative_paths = false;  // The project's configuration has `relative_files`.

  // Leaves lines and arcs sorted and unique.
  void merge(const Executed& more);

  [[nodiscard]] std::string to_text() const;
  static Result<Executed> from_text(std::string_view text);

  COORD_FIELDS(version, files, has_lines_only, relative_paths)
};

// What an Analysis leaves in $COORD_OUT.
inline constexpr std::string_view kAnalysisFile = "analysis.json";

}  // namespace coord
