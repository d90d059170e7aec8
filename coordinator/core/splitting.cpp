#include "coordinator/core/splitting.h"

#include <algorithm>
#include <cmath>

#include "coordinator/schedule/balance.h"

namespace coord {
namespace {

// A time that is guessed from a file's length is multiplied by this, since a long file that runs
// whole costs more than a needless split.
constexpr int kSurprise = 2;

Duration sum_of(const UnitTimes& units) {
  Duration sum{};
  for (const auto& [name, time] : units) sum = std::min(sum + time, kLongestDuration);
  return sum;
}

// The last portion names no units, since it takes all that the others leave.
std::vector<Portion> share_out(UnitTimes units, std::size_t count, Duration start_up) {
  std::vector<Duration> times;
  times.reserve(units.size());
  for (const auto& [name, time] : units) times.push_back(time);
  const std::vector<Bin> bins = fill_bins(times, count, BinTie::FewestJobs, start_up);
  std::vector<Portion> portions(count);
  for (std::size_t i = 0; i < count; ++i) {
    portions[i].time = bins[i].time;
    if (i + 1 == count) break;
    for (const std::size_t unit : bins[i].jobs)
      portions[i].units.push_back(std::move(units[unit].first));
  }
  return portions;
}

// Without history, all cases count the same.
UnitTimes units_in(const Shard& census, Duration time) {
  UnitTimes units;
  if (!census.verdict || census.verdict->outcome != Outcome::Passed) return units;
  const std::vector<Case> cases = cases_of(census.attempts.back().reports);
  std::map<std::string_view, std::size_t> places;
  for (const Case& one : cases) {
    const std::string_view name = unit_of(census.spec.framework, one.id);
    const auto [place, is_new] = places.try_emplace(name, units.size());
    if (is_new) units.emplace_back(name, Duration{});
    units[place->second].second += time / static_cast<int>(cases.size());
  }
  return units;
}

std::size_t portions_wanted(const State& state, const Estimates& estimates, const ShardSpec& spec,
                            Duration time, Duration start_up) {
  if (state.stopping) return 1;
  if (spec.split != kSplitAuto) return spec.split;
  // A part should take at most half of the whole run, so that a bad estimate can be made up for.
  // But each part pays for a start-up, which should stay a small share of the part.
  const Duration even = estimates.even_time() * state.run.options.repeat;
  const Duration longest = std::max({even / 2, 2 * start_up, Duration(1)});
  const double wanted = std::ceil(to_seconds(time - start_up) / to_seconds(longest));
  return static_cast<std::size_t>(
      std::clamp<double>(wanted, 1, std::max(estimates.room_for(spec.demand), 1)));
}

}  // namespace

ShardSpec census_of(const ShardSpec& test) {
  ShardSpec task = test;
  task.role = Role::Census;
  task.apart.clear();
  task.case_timeout.reset();
  if (!shares_server_with_tasks(test)) forgo_preloading(task);
  task.part<ShardStages>() = {};
  forgo_service(task, test.service);
  task.demand.footprint.reset();
  task.part<ShardChecks>() = {};
  task.part<ShardOrder>() = {.estimate = test.estimate};
  task.demand.nodes = 1;
  task.demand.exclusive = false;
  task.demand.on_nodes.resize(std::min<std::size_t>(task.demand.on_nodes.size(), 1));
  return task;
}

// `expect.output` and metrics are judged on the output of the whole shard, so they forbid a split.
bool may_split(const Shard& shard) {
  const ShardSpec& spec = shard.spec;
  return spec.role == Role::Test && spec.split != 1 && spec.runs_all_cases() &&
         shard.attempts.empty() && shard.skipped_parts.empty() && shard.portions.empty() &&
         spec.expect.required.empty() && spec.metrics.empty();
}

std::optional<std::vector<Portion>> plan_split(const State& state, const Estimates& estimates,
                                               const ShardSpec& spec, const Shard* census) {
  const std::optional<Duration> known = estimates.time_of(spec);
  const Duration time =
      known.value_or(estimates.assumed_time(spec) * (spec.size_percent > 0 ? kSurprise : 1));
  UnitTimes units = census != nullptr ? units_in(*census, time) : spec.forecast.units;
  const Duration start_up = units.empty() ? Duration{} : std::max(time - sum_of(units), Duration{});
  const std::size_t wanted = portions_wanted(state, estimates, spec, time, start_up);
  if (wanted > 1 && units.empty() && census == nullptr) return std::nullopt;
  const std::size_t count = std::min(wanted, units.size());
  if (count < 2) return std::vector<Portion>{};
  std::vector<Portion> portions = share_out(std::move(units), count, start_up);
  for (Portion& portion : portions) portion.time = known ? portion.time : std::nullopt;
  return portions;
}

std::optional<CaseShare> share_of(const Shard& shard, int part) {
  const std::vector<Portion>& portions = shard.portions;
  const Portion* own = shard.portion_of(part);
  if (own == nullptr) return std::nullopt;
  if (own != &portions.back()) return CaseShare{own->units};
  CaseShare rest{.is_rest = true};
  for (const Portion& other : portions)
    rest.units.insert(rest.units.end(), other.units.begin(), other.units.end());
  return rest;
}

}  // namespace coord
