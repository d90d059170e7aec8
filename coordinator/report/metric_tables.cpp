#include <algorithm>

#include "coordinator/metrics/scaling.h"
#include "coordinator/metrics/sweeps.h"
#include "coordinator/report/metric_report.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

constexpr std::size_t kMetricRows = 40;
constexpr std::size_t kSweepRows = 10;
constexpr std::size_t kMetricTables = 30;

// The metrics that a table has shown already.
using ShownMetrics = std::set<std::pair<const Shard*, std::string>>;

class MetricTable {
 public:
  struct Row {
    Strings cells;
    std::string note;
    Style::Tone tone = Style::Tone::Warning;
  };

  // The first `text_columns` hold names, and the others numbers.
  MetricTable(Strings heads, std::size_t text_columns)
      : heads_(std::move(heads)), text_columns_(text_columns) {}

  void add(Row row) {
    row.cells.resize(heads_.size());
    for (std::string& cell : row.cells) cell = one_line(cell);
    rows_.push_back(std::move(row));
  }

  // Leaves out the columns in which nothing stands.
  [[nodiscard]] std::string text(const Style& style, std::size_t most_rows) const {
    const std::size_t count = std::min(rows_.size(), most_rows);
    std::vector<std::size_t> widths(heads_.size());
    for (std::size_t column = 0; column < widths.size(); ++column) {
      for (std::size_t row = 0; row < count; ++row)
        widths[column] = std::max(widths[column], characters(rows_[row].cells[column]));
      if (widths[column] > 0) widths[column] = std::max(widths[column], characters(heads_[column]));
    }
    std::string lines = line({heads_}, widths, style);
    for (std::size_t row = 0; row < count; ++row) lines += line(rows_[row], widths, style);
    if (count < rows_.size())
      lines += fmt::format("  and {} more in metrics.csv\n", rows_.size() - count);
    return lines;
  }

 private:
  static std::size_t characters(std::string_view text) {
    return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; });
  }

  [[nodiscard]] std::string line(const Row& row, const std::vector<std::size_t>& widths,
                                 const Style& style) const {
    std::string text;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string& cell = row.cells[column];
      const std::string padding(widths[column] - characters(cell), ' ');
      text += "  " + (column < text_columns_ ? cell + padding : padding + cell);
    }
    if (!row.note.empty()) text += "  " + style.paint(row.tone, one_line(row.note));
    return text.erase(text.find_last_not_of(' ') + 1) + "\n";
  }

  Strings heads_;
  std::size_t text_columns_;
  std::vector<Row> rows_;
};

std::string value_cell(const Measure& measure) {
  return format_value(measure.values.median, measure.spec->unit);
}

std::string spread_cell(const Measure& measure) {
  const Spread& values = measure.values;
  if (values.count == 1) return {};
  return fmt::format("{} to {} in {}", format_value(values.low, ""), format_value(values.high, ""),
                     count_of(values.count, "repeat"));
}

std::string change_cell(double value, double reference) {
  const double change = worsening(Better::Lower, value, reference);
  return (change > 0 ? "+" : "") + format_percent(change);
}

std::string scaling_table(const Series& series, const Style& style) {
  const ScalingRule& rule = *series.spec->scaling;
  MetricTable table({one_line(rule.over), "value", "spread", "speed-up", "efficiency"}, 0);
  for (const ScalingPoint& point : series.points) {
    MetricTable::Row row{{point.size, "-", "", "-", "-"}, point.gap};
    if (point.measure) {
      row.cells[1] = value_cell(*point.measure);
      row.cells[2] = spread_cell(*point.measure);
    }
    if (point.efficiency) {
      row.cells[3] = fmt::format("{:.2f}x", *point.speedup);
      row.cells[4] = fmt::format("{:.1f}%", *point.efficiency * 100);
    }
    if (point.falls_short()) {
      row.note = "below " + format_percent(*point.min_efficiency);
      row.tone = Style::Tone::Bad;
    }
    table.add(std::move(row));
  }
  std::string text = fmt::format("Scaling of {} in {}, where the ideal is {}\n{}",
                                 one_line(series.metric), one_line(series.label),
                                 name_of(rule.ideal), table.text(style, series.points.size()));
  if (series.on_pretend_nodes) {
    text += fmt::format(
        "  {}pretend nodes share one machine's cores and memory, and have no network between "
        "them.\n",
        series.waived ? "No efficiency is asserted: " : "Not a cluster's figures: ");
  }
  return text;
}

std::string sweep_table(const Sweep& sweep, const Style& style) {
  MetricTable table({sweep.each, "value", "spread", "against typical"}, 1);
  for (const SweepStop& stop : sweep.stops) {
    const bool failed = is_failure(outcome_of(*stop.shard));
    table.add({{join(stop.members, "+"), value_cell(stop.measure), spread_cell(stop.measure),
                change_cell(stop.measure.values.median, sweep.typical)},
               stop.is_slow() ? "slow"
               : failed       ? "failed"
                              : ""});
  }
  const Measure& first = sweep.stops.front().measure;
  return fmt::format("Sweep of {} in {} with {}, slowest first\n{}", one_line(first.name),
                     one_line(sweep.label), one_line(first.model), table.text(style, kSweepRows));
}

MetricTable::Row measure_row(const Shard& shard, const Measure& measure, bool compares) {
  MetricTable::Row row{{shard.spec.id, measure.name, value_cell(measure), spread_cell(measure)}};
  if (measure.baseline) {
    row.cells.push_back(format_value(*measure.baseline, measure.spec->unit));
    row.cells.push_back(change_cell(measure.values.median, *measure.baseline));
  } else if (compares) {
    row.note = "not in the baseline";
  }
  if (!breach_of(measure).empty()) {
    row.note = "out of bounds";
    row.tone = Style::Tone::Bad;
  } else if (!is_green(outcome_of(shard))) {
    row.note = "the shard didn't pass";
  }
  return row;
}

std::string values_table(const State& state, const ShownMetrics& shown, const Style& style) {
  const bool compares = !state.run.options.metrics.baseline_file.empty();
  std::vector<MetricTable::Row> rows;
  for (const Shard& shard : state.shards) {
    if (!is_reported(shard)) continue;
    for (const Measure& measure : measures_of(state, shard)) {
      if (compares || !shown.contains({&shard, measure.name}))
        rows.push_back(measure_row(shard, measure, compares));
    }
  }
  if (rows.empty()) return {};
  std::stable_partition(rows.begin(), rows.end(),
                        [](const auto& row) { return !row.note.empty(); });
  MetricTable table({"shard", "metric", "value", "spread", "baseline", "change"}, 2);
  for (MetricTable::Row& row : rows) table.add(std::move(row));
  return "Metrics\n" + table.text(style, kMetricRows);
}

std::string saving_lines(const State& state) {
  const std::string& file = state.run.options.metrics.save_baseline;
  if (file.empty()) return {};
  const auto left_out =
      std::count_if(state.shards.begin(), state.shards.end(), [](const Shard& one) {
        return is_reported(one) && !one.spec.metrics.empty() && !is_green(outcome_of(one));
      });
  return fmt::format(
      "Baseline\n  {} takes the metrics of {}{}\n", one_line(file),
      count_of(values_to_save(state).size(), "shard"),
      left_out == 0 ? "" : fmt::format(", and none of the {} that didn't pass", left_out));
}

}  // namespace

std::string metric_tables(const State& state, const Style& style) {
  ShownMetrics shown;
  Strings tables;
  for (const Series& series : scaling_series(state)) {
    if (tables.size() == kMetricTables) break;
    tables.push_back(scaling_table(series, style));
    for (const ScalingPoint& point : series.points) shown.emplace(point.shard, series.metric);
  }
  for (const Sweep& sweep : sweeps_of(state)) {
    if (sweep.stops.size() == 1 || tables.size() == kMetricTables) continue;
    tables.push_back(sweep_table(sweep, style));
    for (const SweepStop& stop : sweep.stops) shown.emplace(stop.shard, stop.measure.name);
  }
  return values_table(state, shown, style) + join(tables, "") + saving_lines(state);
}

}  // namespace coord
