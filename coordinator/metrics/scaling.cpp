#include "coordinator/metrics/scaling.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "coordinator/state/tally.h"

namespace coord {
namespace {

using ShardsBySize = std::map<std::string, const Shard*>;

double size_as_number(const std::string& size) { return parse_number<double>(size).value_or(0); }

ScalingPoint measure_point(const State& state, const Series& series, const std::string& size,
                           const Shard* shard) {
  ScalingPoint point{size, shard};
  if (shard == nullptr) {
    point.gap = "not in this run";
    return point;
  }
  std::vector<Measure> measures = measures_of(state, *shard);
  std::erase_if(measures, [&](const Measure& one) { return one.name != series.metric; });
  if (!measures.empty()) point.measure = measures.front();
  const Outcome outcome = outcome_of(*shard);
  if (outcome != Outcome::Passed && outcome != Outcome::Flaky) {
    point.gap = name_of(outcome);
    std::replace(point.gap.begin(), point.gap.end(), '_', ' ');
  } else if (measures.size() != 1) {
    point.gap = measures.empty() ? "no value" : "its repeats had different GPU models";
  }
  return point;
}

void compare_with_smallest(const Series& series, const ScalingPoint& smallest,
                           ScalingPoint& point) {
  if (!point.gap.empty()) return;
  const ScalingRule& rule = *series.spec->scaling;
  const std::string base_name = fmt::format("{}={}", rule.over, smallest.size);
  if (!smallest.gap.empty()) {
    point.gap = fmt::format("no {} to compare with", base_name);
    return;
  }
  const double base = smallest.measure->values.median;
  const double value = point.measure->values.median;
  const double speedup = series.spec->better == Better::Higher ? value / base : base / value;
  if (point.measure->model != smallest.measure->model) {
    point.gap = fmt::format("it had {}, but {} had {}", point.measure->model, base_name,
                            smallest.measure->model);
  } else if (base <= 0 || !std::isfinite(speedup)) {
    point.gap =
        fmt::format("a value of {} gives no ratio", format_value(std::min(base, value), ""));
  } else {
    const double growth = size_as_number(point.size) / size_as_number(smallest.size);
    point.speedup = without_noise(speedup);
    point.efficiency = without_noise(rule.ideal == Ideal::Linear ? speedup / growth : speedup);
  }
}

void set_limit(Series& series, ScalingPoint& point) {
  const MetricSpec& metric =
      point.shard != nullptr ? point.shard->spec.metrics.at(series.metric) : *series.spec;
  if (!metric.scaling || !metric.scaling->min_efficiency) return;
  if (metric.scaling->real_nodes && series.on_pretend_nodes) {
    series.waived = true;
  } else {
    point.min_efficiency = metric.scaling->min_efficiency;
  }
}

void add_points(const State& state, ShardsBySize shards, Series& series) {
  for (const std::string& size : series.spec->scaling->sizes) shards.emplace(size, nullptr);
  for (const auto& [size, shard] : shards) {
    const ScalingPoint& point =
        series.points.emplace_back(measure_point(state, series, size, shard));
    series.on_pretend_nodes |= point.measure && point.measure->on_pretend_nodes;
  }
  std::stable_sort(series.points.begin(), series.points.end(), [](const auto& a, const auto& b) {
    return size_as_number(a.size) < size_as_number(b.size);
  });
  for (ScalingPoint& point : series.points) {
    compare_with_smallest(series, series.points.front(), point);
    set_limit(series, point);
  }
}

bool has_passed(const ScalingPoint& point) {
  return point.shard != nullptr && (outcome_of(*point.shard) == Outcome::Passed ||
                                    outcome_of(*point.shard) == Outcome::Flaky);
}

}  // namespace

std::string scaling_label(const ShardSpec& spec, const std::string& over) {
  const std::string& size = spec.matrix.at(over);
  for (const char* form : {"[{}={},", "[{}={}]", ",{}={},", ",{}={}]"}) {
    const std::string part = fmt::format(fmt::runtime(form), over, size);
    if (const std::size_t at = spec.id.find(part, spec.suite.size()); at != std::string::npos)
      return std::string(spec.id).replace(at + over.size() + 2, size.size(), "*");
  }
  return spec.id;
}

bool ScalingPoint::falls_short() const {
  return efficiency && min_efficiency && exceeds(*min_efficiency, *efficiency);
}

std::vector<Series> scaling_series(const State& state) {
  // An override may take the rule from a shard, which then still serves as a point.
  std::map<std::pair<std::string, std::string>, std::set<std::string>> axes;
  for (const Shard& shard : state.shards) {
    for (const auto& [name, metric] : shard.spec.metrics) {
      if (metric.scaling) axes[{shard.spec.suite, name}].insert(metric.scaling->over);
    }
  }
  std::map<std::tuple<std::string, std::string, std::string>, std::pair<Series, ShardsBySize>>
      found;
  for (const Shard& shard : state.shards) {
    const ShardSpec& spec = shard.spec;
    for (const auto& [name, metric] : spec.metrics) {
      for (const std::string& over : axes[{spec.suite, name}]) {
        if (spec.role != Role::Test || !spec.matrix.contains(over)) continue;
        const std::string label = scaling_label(spec, over);
        auto& [series, shards] = found[{label, name, over}];
        shards[spec.matrix.at(over)] = &shard;
        if (metric.scaling && metric.scaling->over == over)
          series = {spec.suite, label, name, &metric};
      }
    }
  }
  std::vector<Series> all;
  for (auto& [key, entry] : found) {
    auto& [series, shards] = entry;
    const auto was_skipped = [](const auto& one) {
      return outcome_of(*one.second) == Outcome::Skipped;
    };
    if (series.spec == nullptr || std::all_of(shards.begin(), shards.end(), was_skipped)) continue;
    std::erase_if(shards, [](const auto& one) { return size_as_number(one.first) <= 0; });
    add_points(state, std::move(shards), series);
    if (!series.points.empty()) all.push_back(std::move(series));
  }
  return all;
}

std::vector<Problem> check_series(const Series& series) {
  const std::string& over = series.spec->scaling->over;
  const ScalingPoint& smallest = series.points.front();
  std::vector<Problem> problems;
  Strings gaps;
  bool is_unexplained = false;
  for (const ScalingPoint& point : series.points) {
    if (!point.min_efficiency) continue;
    if (&point == &smallest) {
      if (series.points.size() == 1) gaps.emplace_back("it has only one point");
    } else if (point.falls_short()) {
      const auto shown = [&](const ScalingPoint& one) {
        return format_value(one.measure->values.median, series.spec->unit);
      };
      problems.push_back(
          {point.shard->spec.soft_fail ? Problem::Kind::Warning : Problem::Kind::Failed,
           series.suite,
           fmt::format("metric {} of {} scales with an efficiency of {}, below its "
                       "`min_efficiency` of {}: {}, against {} at {}={}",
                       quote(series.metric), one_line(point.shard->spec.id),
                       format_percent(*point.efficiency), format_percent(*point.min_efficiency),
                       shown(point), shown(smallest), one_line(over), smallest.size)});
    } else if (!point.efficiency) {
      gaps.push_back(fmt::format("{}={} ({})", over, point.size, point.gap));
      // A point that failed, was skipped or was filtered out has had its say on the run's outcome.
      is_unexplained |= has_passed(point) && has_passed(smallest) && !point.shard->spec.soft_fail;
    }
  }
  if (gaps.empty()) return problems;
  problems.push_back(
      {is_unexplained ? Problem::Kind::Incomplete : Problem::Kind::Warning, series.suite,
       one_line(fmt::format("the `min_efficiency` of metric {} of {} was not checked: {}",
                            quote(series.metric), series.label, join(gaps, ", ")))});
  return problems;
}

}  // namespace coord
