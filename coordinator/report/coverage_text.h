// A run's coverage in the summary and in results.json.
#pragma once

#include "common/base/json_writer.h"
#include "common/model/coverage.h"

namespace coord {

std::string coverage_lines(const CoverageSummary& coverage);
void write_coverage_json(JsonWriter& out, const CoverageSummary& coverage);

}  // namespace coord
