// Metrics in the summary and in the result files.
#pragma once

#include "common/os/files.h"
#include "coordinator/report/style.h"
#include "coordinator/state/state.h"

namespace coord {

// For results.json.
std::map<std::string, double> reported_metrics(const Shard& shard);
// Sections of the summary.
std::string metric_tables(const State& state, const Style& style);
// metrics.csv, and the file of --save-baseline.
Result<> write_metric_files(const State& state, const fs::path& run_folder);

// What --save-baseline takes from a run: the medians of the shards that passed, and that fell
// short of no `min_efficiency`.
Baseline values_to_save(const State& state);

}  // namespace coord
