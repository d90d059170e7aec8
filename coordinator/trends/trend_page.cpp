#include <map>
#include <span>

#include "coordinator/page/data_writer.h"
#include "coordinator/page/frame.h"
#include "coordinator/trends/trend_formats.h"

namespace coord {
namespace {

using page::DataWriter;

constexpr std::size_t kMostRows = 2000;
constexpr std::size_t kMostPlots = 100;

void add_cases(DataWriter& data, const Trends& trends, const std::vector<const CaseTrend*>& cases) {
  const auto place_of = [&](const LoggedRun* run) {
    return run != nullptr ? std::optional(run - trends.runs.data()) : std::nullopt;
  };
  data.object([&] {
    data.member("count", cases.size());
    const auto shown = std::span(cases).first(std::min(cases.size(), kMostRows));
    data.key("cases").objects(shown, [&](const CaseTrend* one) {
      data.member("name", name_of(*one));
      data.member("runs", one->runs);
      data.member("flaky", one->flaky);
      data.member("red_runs", one->red_runs);
      data.member("wasted", one->wasted_gpu_seconds);
      data.member("last_pass", place_of(one->last_pass));
      data.member("first_fail", place_of(one->first_fail));
    });
  });
}

void add_series(DataWriter& data, const SeriesTrend& trend) {
  const LoggedSeries& series = trend.series;
  data.member("shard", trend.shard);
  data.member("metric", series.metric);
  data.member("model", series.model);
  data.member("unit", series.unit);
  data.member("better", series.better);
  data.member("curve", series.curve);
  data.member("over", series.over);
  data.member("size", series.size);
  data.member("runs", trend.runs);
  data.member("values", trend.values);
  data.key("shifts").objects(trend.shifts, [&](const LevelShift& shift) {
    data.member("run", trend.runs[shift.place]);
    data.member("from", shift.from);
    data.member("to", shift.to);
    data.member("worse", trend.is_worse(shift));
  });
}

// Those that have got worse first, and then the longest.
std::vector<const SeriesTrend*> series_to_plot(const Trends& trends, bool of_durations) {
  constexpr std::size_t kLongestPlotted = 6;
  std::vector<const SeriesTrend*> chosen;
  const auto choose = [&](const SeriesTrend* trend) {
    if (chosen.size() < kMostPlots && std::ranges::count(chosen, trend) == 0)
      chosen.push_back(trend);
  };
  for (const Trends::Shift& one : of_durations ? trends.slower() : trends.metric_shifts())
    choose(one.trend);
  std::vector<const SeriesTrend*> rest;
  for (const SeriesTrend& trend : trends.series) {
    if (trend.is_duration() == of_durations) rest.push_back(&trend);
  }
  if (of_durations) {
    std::ranges::sort(rest, std::greater(),
                      [](const SeriesTrend* one) { return one->values.back(); });
    rest.resize(std::min(rest.size(), kLongestPlotted));
  }
  for (const SeriesTrend* trend : rest) choose(trend);
  return chosen;
}

}  // namespace

std::string trends_as_page(const Trends& trends) {
  DataWriter data;
  data.object([&] {
    data.member("base", trends.base_name);
    data.member("simulated", trends.has_simulated_runs());
    data.member("case_count", trends.cases.size());
    data.member("slower_count", trends.slower().size());
    data.key("runs").list(trends.runs,
                          [&](const LoggedRun& run) { data.row(run.commit, run.time); });
    data.member("failures", trends.failures_by_run);
    add_cases(data.key("red"), trends, trends.red());
    add_cases(data.key("flaky"), trends, trends.flakiest());
    const auto add = [&](const SeriesTrend* trend) { add_series(data, *trend); };
    data.key("durations").objects(series_to_plot(trends, true), add);
    data.key("metrics").objects(series_to_plot(trends, false), add);
  });
  return data.set_in(page::history_frame());
}

}  // namespace coord
