#include <algorithm>

#include "coordinator/metrics/scaling.h"
#include "coordinator/metrics/sweeps.h"
#include "coordinator/report/metric_report.h"
#include "coordinator/state/tally.h"
#include "coordinator/store/baseline_file.h"
#include "coordinator/store/layout.h"

namespace coord {
namespace {

std::string csv_number(std::optional<double> value) {
  return value ? fmt::format("{}", *value) : "";
}

// A spreadsheet runs a cell that starts like a formula, in quotes too, unless an apostrophe leads.
std::string csv_text(std::string_view text) {
  std::string cell = one_line(text);
  if (trim(cell).find_first_of("=+-@") == 0) cell.insert(0, "'");
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string metrics_csv(const State& state) {
  std::map<std::pair<const Shard*, std::string>, std::string> scaling_cells;
  for (const Series& series : scaling_series(state)) {
    for (const ScalingPoint& point : series.points) {
      scaling_cells[{point.shard, series.metric}] =
          join({csv_text(series.spec->scaling->over), csv_text(point.size),
                csv_number(point.speedup), csv_number(point.efficiency)},
               ",");
    }
  }
  std::string text =
      "shard,metric,value,unit,low,high,repeats,baseline,outcome,gpu_model,pretend_nodes,over,size,"
      "speedup,efficiency\n";
  for (const Shard& shard : state.shards) {
    if (!is_reported(shard)) continue;
    for (const Measure& measure : measures_of(state, shard)) {
      const Spread& values = measure.values;
      const auto scaling = scaling_cells.find({&shard, measure.name});
      text += join({csv_text(shard.spec.id), csv_text(measure.name), csv_number(values.median),
                    csv_text(measure.spec->unit), csv_number(values.low), csv_number(values.high),
                    std::to_string(values.count), csv_number(measure.baseline),
                    std::string(name_of(outcome_of(shard))), csv_text(measure.model),
                    measure.on_pretend_nodes ? "true" : "false",
                    scaling == scaling_cells.end() ? ",,," : scaling->second},
                   ",");
      text += '\n';
    }
  }
  return text;
}

}  // namespace

std::map<std::string, double> reported_metrics(const Shard& shard) {
  std::map<std::string, double> medians;
  for (const auto& [name, values] : spreads_of(shard)) medians[name] = values.median;
  return medians;
}

Baseline values_to_save(const State& state) {
  std::set<const Shard*> too_slow;
  for (const Series& series : scaling_series(state)) {
    for (const ScalingPoint& point : series.points)
      too_slow.insert(point.falls_short() ? point.shard : nullptr);
  }
  for (const Sweep& sweep : sweeps_of(state)) {
    for (const SweepStop& stop : sweep.stops)
      too_slow.insert(stop.measure.spec->max_lag && stop.is_slow() ? stop.shard : nullptr);
  }
  Baseline baseline;
  for (const Shard& shard : state.shards) {
    if (!is_reported(shard) || !is_green(outcome_of(shard)) || too_slow.contains(&shard)) continue;
    for (const Measure& measure : measures_of(state, shard)) {
      baseline[shard.spec.id][measure.model][measure.name] = {measure.values.median,
                                                              measure.spec->unit};
    }
  }
  return baseline;
}

Result<> write_metric_files(const State& state, const fs::path& run_folder) {
  Result<> written;
  if (std::any_of(state.shards.begin(), state.shards.end(),
                  [](const Shard& shard) { return !shard.spec.metrics.empty(); })) {
    written = replace_file(run_folder / kMetricsFile, metrics_csv(state));
  }
  if (const std::string& file = state.run.options.metrics.save_baseline; !file.empty())
    COORD_TRY(update_baseline(file, values_to_save(state)));
  return written;
}

}  // namespace coord
