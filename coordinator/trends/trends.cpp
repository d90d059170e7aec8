#include "coordinator/trends/trends.h"

#include <algorithm>
#include <cmath>

#include "common/base/glob.h"
#include "coordinator/history/labels.h"

namespace coord {
namespace {

using ShardIds = std::unordered_map<std::uint32_t, std::string_view>;

// Follows the chosen cases through the runs, the oldest first.
class CaseFollower {
 public:
  // Returns the shards of the chosen cases.
  ShardIds choose(Trends& trends, const std::string& glob) {
    constexpr std::uint32_t kMostCases = 1 << 26;
    std::vector<const LoggedShards::value_type*> shards;
    for (const auto& shard : *trends.shards) shards.push_back(&shard);
    std::ranges::sort(shards, {}, [](const auto* one) { return std::string_view(one->first); });
    ShardIds chosen;
    for (const auto* shard : shards) {
      const bool takes_all = id_matches(glob, shard->first);
      CaseNames names = unpack_case_names(shard->second.cases);
      std::ranges::sort(names);
      if (takes_all) chosen.emplace(shard->second.number, shard->first);
      for (const auto& [id, number] : names) {
        if (number >= kMostCases || (!takes_all && !id_matches(glob, id))) continue;
        if (!takes_all) chosen.emplace(shard->second.number, shard->first);
        if (number >= tallies_.size()) tallies_.resize(number + 1);
        tallies_[number].is_chosen = true;
        numbers_.emplace_back(shard->second.number, number);
        trends.cases.push_back({id, shard->first});
      }
    }
    return chosen;
  }

  // Returns how many of the chosen cases failed.
  int follow(const LoggedRun& run, RunOutcomes outcomes) {
    // A case that has not run for longer is no longer called red.
    constexpr std::size_t kRecentRuns = 20;
    int failures = 0;
    outcomes.cases.visit(tallies_.size(), [&](std::size_t number, CaseResult result) {
      Tally& tally = tallies_[number];
      ++tally.runs;
      if (tally.is_chosen && (result.kind != CaseResult::Kind::Passed || tally.is_failing)) {
        failures += result.kind == CaseResult::Kind::Failed ? 1 : 0;
        note(number, {result, &run});
      }
      if (result.kind != CaseResult::Kind::Failed) tally.last_pass = &run;
    });
    for (const auto& [number, millis] : outcomes.wasted) wasted_[number] += millis / 1000.0;
    recent_.push_back(std::move(outcomes));
    if (recent_.size() > kRecentRuns) recent_.pop_front();
    return failures;
  }

  void conclude(Trends& trends) {
    for (std::size_t place = 0; place < trends.cases.size(); ++place) {
      const auto [shard, number] = numbers_[place];
      CaseTrend& trend = trends.cases[place];
      trend.runs = tallies_[number].runs;
      trend.last_pass = tallies_[number].last_pass;
      if (const auto seen = troubles_.find(number); seen != troubles_.end())
        weigh(trend, seen->second, is_red(shard, number), wasted_[number]);
    }
    std::erase_if(trends.cases, [](const CaseTrend& one) { return one.runs == 0; });
  }

 private:
  struct Tally {
    const LoggedRun* last_pass = nullptr;
    int runs = 0;
    bool is_failing = false;
    bool is_chosen = false;
  };

  // Keeps only the failures, and the passes around them.
  void note(std::size_t number, const Sighting& sighting) {
    Tally& tally = tallies_[number];
    Sightings& seen = troubles_[number];
    if (tally.last_pass != nullptr && !tally.is_failing) seen.push_back({{}, tally.last_pass});
    seen.push_back(sighting);
    tally.is_failing = sighting.kind == CaseResult::Kind::Failed;
  }

  [[nodiscard]] bool is_red(std::uint32_t shard, std::uint32_t number) const {
    for (auto run = recent_.rbegin(); run != recent_.rend(); ++run) {
      if (const auto result = run->find(shard, number))
        return result->kind == CaseResult::Kind::Failed;
    }
    return false;
  }

  static void weigh(CaseTrend& trend, const Sightings& seen, bool is_red, double wasted) {
    int retries = 0;
    for (const Sighting& one : seen) {
      const bool failed = one.kind == CaseResult::Kind::Failed;
      trend.failures += failed ? 1 : 0;
      retries += one.kind == CaseResult::Kind::Flaky ? 1 : 0;
      trend.red_runs = failed && is_red ? trend.red_runs + 1 : 0;
    }
    if (trend.red_runs > 0) trend.first_fail = seen[seen.size() - trend.red_runs].run;

    std::vector<Spell> spells = spells_in(seen);
    std::erase_if(spells,
                  [](const Spell& one) { return !one.is_short() && !one.proves_flakiness(); });
    // One short spell may have been a bug that was mended.
    if (spells.size() < 2 && std::ranges::none_of(spells, &Spell::proves_flakiness)) return;
    for (const Spell& spell : spells) trend.flaky += static_cast<int>(spell.failures.size());
    trend.wasted_gpu_seconds = wasted * trend.flaky / (trend.failures + retries);
  }

  std::vector<std::pair<std::uint32_t, std::uint32_t>> numbers_;  // Of each chosen shard and case.
  std::vector<Tally> tallies_;                                    // By the case's number.
  std::unordered_map<std::size_t, Sightings> troubles_;
  std::unordered_map<std::size_t, double> wasted_;
  std::deque<RunOutcomes> recent_;
};

void keep_lasting_shifts(SeriesTrend& trend) {
  // The start of a process varies by as much.
  constexpr double kLeastSeconds = 0.02;
  trend.shifts = find_shifts(trend.values);
  const double now = trend.shifts.empty() ? 0 : trend.shifts.back().to;
  std::erase_if(trend.shifts, [&](const LevelShift& shift) {
    return std::abs(now - shift.from) < std::abs(now - shift.to) ||
           (trend.is_duration() && std::abs(shift.to - shift.from) < kLeastSeconds);
  });
}

Result<> follow_series(Database& database, const ShardIds& chosen, Trends& trends) {
  // With very many shards, only the later runs are searched.
  constexpr std::size_t kMostValues = 6'000'000;
  constexpr std::size_t kLeastRuns = 30;
  const auto all = read_series(database);
  COORD_TRY(all);
  for (const LoggedSeries& one : *all) {
    if (chosen.contains(one.shard)) trends.series.push_back({one, chosen.at(one.shard)});
  }
  if (trends.series.empty()) return {};
  std::vector<SeriesTrend*> by_number(all->back().number + 1);
  const std::size_t window =
      std::min(trends.runs.size(), std::max(kLeastRuns, kMostValues / trends.series.size()));
  for (SeriesTrend& trend : trends.series) {
    by_number[trend.series.number] = &trend;
    trend.values.reserve(window);
    trend.runs.reserve(window);
  }
  for (std::size_t place = trends.runs.size() - window; place < trends.runs.size(); ++place) {
    const auto measures = read_measures(database, trends.runs[place]);
    COORD_TRY(measures);
    measures->visit([&](std::uint32_t number, float value) {
      if (number >= by_number.size() || by_number[number] == nullptr || !std::isfinite(value))
        return;
      by_number[number]->values.push_back(value);
      by_number[number]->runs.push_back(static_cast<std::uint16_t>(place));
    });
  }
  std::erase_if(trends.series, [](const SeriesTrend& one) { return one.values.empty(); });
  for (SeriesTrend& trend : trends.series) keep_lasting_shifts(trend);
  return {};
}

template <class Weigh>
std::vector<const CaseTrend*> heaviest(const std::vector<CaseTrend>& cases, const Weigh& weight) {
  std::vector<const CaseTrend*> found;
  for (const CaseTrend& one : cases) {
    if (weight(one) > 0) found.push_back(&one);
  }
  std::ranges::stable_sort(found, std::greater(),
                           [&](const CaseTrend* one) { return weight(*one); });
  return found;
}

std::vector<Trends::Shift> shifts_in(const Trends& trends, bool of_durations) {
  std::vector<Trends::Shift> found;
  for (const SeriesTrend& trend : trends.series) {
    for (const LevelShift& shift : trend.shifts) {
      if (trend.is_duration() == of_durations && (!of_durations || trend.is_worse(shift)))
        found.push_back({&trend, shift, &trends.runs[trend.runs[shift.place]]});
    }
  }
  std::ranges::stable_sort(found, std::greater(), [&](const Trends::Shift& one) {
    const double size = std::abs(one.shift.to - one.shift.from);
    return std::pair(one.trend->is_worse(one.shift),
                     of_durations ? size : size / std::abs(one.shift.from));
  });
  return found;
}

}  // namespace

std::vector<const CaseTrend*> Trends::red() const {
  return heaviest(cases,
                  [](const CaseTrend& one) { return one.red_runs > 0 ? 1.0 / one.red_runs : 0; });
}

std::vector<const CaseTrend*> Trends::flakiest() const {
  return heaviest(cases, [](const CaseTrend& one) { return one.flaky; });
}

std::vector<Trends::Shift> Trends::slower() const { return shifts_in(*this, true); }
std::vector<Trends::Shift> Trends::metric_shifts() const { return shifts_in(*this, false); }

bool Trends::has_simulated_runs() const {
  return std::ranges::any_of(runs, &LoggedRun::is_simulated);
}

Result<Trends> read_trends(Database& database, const Ancestry& ancestry, const std::string& glob) {
  const auto runs = read_runs(database);
  COORD_TRY(runs);
  auto shards = read_shards(database);
  COORD_TRY(shards);
  Lineage lineage = Lineage::of(ancestry, *runs);
  Trends trends{.base_name = lineage.base_name,
                .runs = std::move(lineage.before),
                .shards = std::make_unique<LoggedShards>(std::move(*shards))};
  trends.runs.insert(trends.runs.end(), lineage.after.begin(), lineage.after.end());
  trends.other_runs = runs->size() - trends.runs.size();

  CaseFollower follower;
  const ShardIds chosen = follower.choose(trends, glob);
  for (const LoggedRun& run : trends.runs) {
    auto outcomes = read_outcomes(database, run);
    COORD_TRY(outcomes);
    trends.failures_by_run.push_back(follower.follow(run, std::move(*outcomes)));
  }
  follower.conclude(trends);
  COORD_TRY(follow_series(database, chosen, trends));
  return trends;
}

}  // namespace coord
