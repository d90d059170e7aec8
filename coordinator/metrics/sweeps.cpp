#include "coordinator/metrics/sweeps.h"

#include <algorithm>
#include <tuple>

#include "coordinator/schedule/misfit.h"

namespace coord {
namespace {

std::string_view each_of(const Demand& demand) {
  if (!demand.on_gpu.empty()) return "gpu";
  return demand.on_nodes.size() == 2 ? "pair" : "node";
}

// `shard` has an attempt.
Strings members_of(const State& state, const Shard& shard) {
  const Seat& seat = shard.attempts.back().seats.front();
  if (shard.spec.demand.on_gpu.empty() || seat.gpus.empty()) return shard.spec.demand.on_nodes;
  return {gpu_name(state.nodes[seat.node], seat.gpus.front())};
}

// The place is the last of the values in an id's brackets.
std::string sweep_label(const ShardSpec& spec) {
  const std::string item = spec.item.empty() ? "" : "/" + spec.item;
  const std::string_view head = std::string_view(spec.id).substr(0, spec.id.size() - item.size());
  const std::string start =
      fmt::format("{}={}", each_of(spec.demand), spec.demand.on_nodes.front());
  return fmt::format("{}{}=*]{}", head.substr(0, head.rfind(start)), each_of(spec.demand), item);
}

// For each member, the stop at which it did best.
std::map<std::string, const SweepStop*> best_stops(const Sweep& sweep) {
  std::map<std::string, const SweepStop*> best;
  for (const SweepStop& stop : sweep.stops) {
    for (const std::string& member : stop.members) best[member] = &stop;
  }
  return best;
}

void rank_stops(Sweep& sweep) {
  const Better better = sweep.stops.front().measure.spec->better;
  const auto is_slower = [&](double a, double b) {
    return better == Better::Higher ? a < b : a > b;
  };
  std::stable_sort(sweep.stops.begin(), sweep.stops.end(), [&](const auto& a, const auto& b) {
    return is_slower(a.measure.values.median, b.measure.values.median);
  });
  std::vector<double> best;
  for (const auto& [member, stop] : best_stops(sweep)) best.push_back(stop->measure.values.median);
  std::sort(best.begin(), best.end(), is_slower);
  // The better of two middle values: of two nodes, the slow one is to stand out.
  sweep.typical = best[best.size() / 2];
  for (SweepStop& stop : sweep.stops)
    stop.lag = worsening(better, stop.measure.values.median, sweep.typical);
}

Problem point_at(const Sweep& sweep, const SweepStop& stop, const std::string& culprit,
                 std::string_view evidence) {
  const MetricSpec& spec = *stop.measure.spec;
  const bool fails = spec.max_lag && !stop.shard->spec.soft_fail;
  return {
      fails ? Problem::Kind::Failed : Problem::Kind::Warning, sweep.suite,
      one_line(fmt::format(
          "{} is slow: metric {} of {} is {}{}, {} worse than the typical {} ({} {})", culprit,
          quote(stop.measure.name), sweep.label,
          format_value(stop.measure.values.median, spec.unit), evidence, format_percent(stop.lag),
          format_value(sweep.typical, spec.unit), spec.max_lag ? "`max_lag`" : "`tolerance`",
          format_percent(spec.max_lag.value_or(spec.tolerance))))};
}

}  // namespace

bool SweepStop::is_slow() const {
  return exceeds(lag, measure.spec->max_lag.value_or(measure.spec->tolerance));
}

std::vector<Sweep> sweeps_of(const State& state) {
  std::map<std::tuple<std::string, std::string, std::string>, Sweep> found;
  for (const Shard& shard : state.shards) {
    const ShardSpec& spec = shard.spec;
    if (spec.role != Role::Test || spec.demand.on_nodes.empty()) continue;
    for (const Measure& measure : measures_of(state, shard)) {
      const std::string label = sweep_label(spec);
      const Sweep empty{spec.suite, label, std::string(each_of(spec.demand))};
      found.try_emplace({label, measure.name, measure.model}, empty)
          .first->second.stops.push_back({&shard, members_of(state, shard), measure});
    }
  }
  std::vector<Sweep> sweeps;
  for (auto& [key, sweep] : found) rank_stops(sweeps.emplace_back(std::move(sweep)));
  return sweeps;
}

std::vector<Problem> check_sweep(const Sweep& sweep) {
  if (const SweepStop& only = sweep.stops.front(); sweep.stops.size() == 1) {
    if (!only.measure.spec->max_lag) return {};
    return {{Problem::Kind::Warning, sweep.suite,
             one_line(fmt::format("the `max_lag` of metric {} of {} was not checked: no other {} "
                                  "with {} gave a value",
                                  quote(only.measure.name), only.shard->spec.id, sweep.each,
                                  only.measure.model))}};
  }
  std::vector<Problem> problems;
  std::set<std::string> slow;
  for (const auto& [member, stop] : best_stops(sweep)) {
    if (!stop->is_slow()) continue;
    slow.insert(member);
    problems.push_back(point_at(sweep, *stop, (sweep.each == "gpu" ? "GPU " : "node ") + member,
                                sweep.each == "pair" ? " in the best of its pairs" : ""));
  }
  for (const SweepStop& stop : sweep.stops) {
    if (!stop.is_slow() || slow.contains(stop.members.front()) ||
        slow.contains(stop.members.back()))
      continue;
    problems.push_back(
        point_at(sweep, stop, "the link between " + join(stop.members, " and "), ""));
  }
  return problems;
}

}  // namespace coord
