// The figures of a run's coverage. Paths are relative to the root where they are under it.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "common/base/fields.h"
#include "common/base/text.h"

namespace coord {

// Of the measured lines that have changed since `base`.
struct DiffCoverage {
  std::string base;
  std::size_t lines = 0;
  std::size_t lines_hit = 0;
  std::map<std::string, std::vector<int>> uncovered;

  COORD_FIELDS(base, lines, lines_hit, uncovered)
};

struct CoverageSummary {
  bool complete = false;
  std::size_t lines = 0;
  std::size_t lines_hit = 0;
  std::size_t branches = 0;
  std::size_t branches_hit = 0;
  Strings missing;  // The shards whose data is missing, in whole or in part.
  std::optional<DiffCoverage> diff;

  COORD_FIELDS(complete, lines, lines_hit, branches, branches_hit, missing, diff)
};

}  // namespace coord
