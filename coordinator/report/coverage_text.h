// A run's coverage in the summary and in results.json.
#pragma once

#include "common/model/coverage.h"

namespace coord {

std::string coverage_lines(const CoverageSummary& coverage);
std::string coverage_as_json(const CoverageSummary& coverage);

}  // namespace coord
