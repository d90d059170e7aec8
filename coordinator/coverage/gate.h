#pragma once

#include "common/model/coverage.h"
#include "common/model/run_rules.h"

namespace coord {

// What keeps `coverage` from passing `gate`. Incomplete coverage neither passes nor fails it.
std::vector<Problem> judge_gate(const CoverageGate& gate, const CoverageSummary& coverage);

}  // namespace coord
