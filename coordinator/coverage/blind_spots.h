// What a run was meant to measure, and has no record of.
#pragma once

#include "coordinator/coverage/changed_lines.h"
#include "coordinator/state/state.h"

namespace coord {

// The entries of `coverage.source`, of shards that ran, that hold no measured file.
Strings barren_sources(const State& state, const SourceCoverage& measured);
// The changed files that lie in a suite's `source`, and are in its language.
Strings unmeasured_changes(const State& state, const SourceCoverage& measured,
                           const ChangedLines& changed);

}  // namespace coord
