// Metrics in the summary and in the result files.
#pragma once

#include "common/os/files.h"
#include "coordinator/core/state.h"
#include "coordinator/report/style.h"

namespace coord {

// For results.json.
inline std::map<std::string, double> reported_metrics(const Shard& /*shard*/) { return {}; }
// Sections of the summary.
inline std::string metric_tables(const State& /*state*/, const Style& /*style*/) { return {}; }
// metrics.csv, and the file of --save-baseline.
inline Result<> write_metric_files(const State& /*state*/, const fs::path& /*run_folder*/) {
  return {};
}

}  // namespace coord
