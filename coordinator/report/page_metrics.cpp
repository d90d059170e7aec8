#include <algorithm>
#include <span>

#include "coordinator/metrics/scaling.h"
#include "coordinator/metrics/sweeps.h"
#include "coordinator/report/page_parts.h"

namespace coord::page {
namespace {

constexpr std::size_t kMostPlots = 100;
constexpr std::size_t kMostStops = 200;
constexpr std::size_t kMostMeasures = 5000;

template <class Element>
std::span<const Element> at_most(const std::vector<Element>& all, std::size_t count) {
  return {all.data(), std::min(all.size(), count)};
}

void add_measure(DataWriter& data, const Measure& measure) {
  data.member("value", measure.values.median);
  data.member("low", measure.values.low);
  data.member("high", measure.values.high);
}

void add_series(DataWriter& data, const Series& series, const Places& places) {
  const ScalingRule rule = series.spec->scaling.value_or(ScalingRule{});
  data.member("label", series.label);
  data.member("metric", series.metric);
  data.member("unit", series.spec->unit);
  data.member("better", series.spec->better);
  data.member("over", rule.over);
  data.member("ideal", rule.ideal);
  data.member("pretend", series.on_pretend_nodes);
  data.member("waived", series.waived);
  data.key("points").objects(at_most(series.points, kMostStops), [&](const ScalingPoint& point) {
    data.member("size", point.size);
    data.member("shard", place_of(places, point.shard));
    if (point.measure) add_measure(data, *point.measure);
    data.member("speedup", point.speedup);
    data.member("efficiency", point.efficiency);
    data.member("min_efficiency", point.min_efficiency);
    data.member("short", point.falls_short());
    data.member("gap", point.gap);
  });
}

void add_sweep(DataWriter& data, const Sweep& sweep, const Places& places) {
  data.member("label", sweep.label);
  data.member("metric", sweep.stops.front().measure.name);
  data.member("unit", sweep.stops.front().measure.spec->unit);
  data.member("each", sweep.each);
  data.member("typical", sweep.typical);
  data.member("count", sweep.stops.size());
  data.key("stops").objects(at_most(sweep.stops, kMostStops), [&](const SweepStop& stop) {
    data.member("shard", place_of(places, stop.shard));
    data.member("members", stop.members);
    add_measure(data, stop.measure);
    data.member("lag", stop.lag);
    data.member("slow", stop.is_slow());
  });
}

}  // namespace

void add_metrics(DataWriter& data, const State& state, const Places& places) {
  const std::vector<Series> series = scaling_series(state);
  data.key("series").objects(at_most(series, kMostPlots),
                             [&](const Series& one) { add_series(data, one, places); });
  const std::vector<Sweep> sweeps = sweeps_of(state);
  data.key("sweeps").objects(at_most(sweeps, kMostPlots),
                             [&](const Sweep& one) { add_sweep(data, one, places); });
  std::size_t count = 0;
  data.key("measures").list(state.shards, [&](const Shard& shard) {
    if (shard.spec.metrics.empty() || shard.spec.role != Role::Test) return;
    for (const Measure& measure : measures_of(state, shard)) {
      if (!places.contains(&shard) || ++count > kMostMeasures) continue;
      data.object([&] {
        data.member("shard", places.at(&shard));
        data.member("metric", measure.name);
        data.member("unit", measure.spec->unit);
        add_measure(data, measure);
        data.member("baseline", measure.baseline);
        data.member("breach", breach_of(measure));
      });
    }
  });
  data.member("metrics_are_cut",
              count > kMostMeasures || std::max(series.size(), sweeps.size()) > kMostPlots);
}

}  // namespace coord::page
