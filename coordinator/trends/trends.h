// What the base's runs show over its commits: what is red, what is flaky and what has shifted.
#pragma once

#include "coordinator/history/lineage.h"
#include "coordinator/trends/steps.h"

namespace coord {

struct CaseTrend {
  std::string_view id;
  std::string_view shard;
  int runs = 0;
  int failures = 0;
  int flaky = 0;  // Passes on a retry, and those of its failures that came and went by themselves.
  double wasted_gpu_seconds = 0;  // By the failed attempts of a case that is flaky.
  const LoggedRun* last_pass = nullptr;
  const LoggedRun* first_fail = nullptr;  // Null unless it is red.
  int red_runs = 0;
};

struct SeriesTrend {
  LoggedSeries series;
  std::string_view shard;
  std::vector<float> values;
  std::vector<std::uint16_t> runs;  // For each value, its run's place.
  std::vector<LevelShift> shifts;   // Those that no later one has undone.

  [[nodiscard]] bool is_duration() const { return series.metric.empty(); }
  [[nodiscard]] bool is_worse(const LevelShift& shift) const {
    return (shift.to > shift.from) == (series.better == Better::Lower);
  }
};

// The views point into `shards`, and the pointers into `runs`, so it can be moved but not copied.
struct Trends {
  std::string base_name;
  std::vector<LoggedRun> runs;  // The oldest first.
  std::size_t other_runs = 0;   // Of branches, or with uncommitted edits.
  std::vector<int> failures_by_run;
  std::unique_ptr<const LoggedShards> shards;
  std::vector<CaseTrend> cases;     // By shard and id.
  std::vector<SeriesTrend> series;  // By shard.

  struct Shift {
    const SeriesTrend* trend = nullptr;
    LevelShift shift;
    const LoggedRun* run = nullptr;  // The first on the new level.
  };
  // Each list has first what matters most.
  [[nodiscard]] std::vector<const CaseTrend*> red() const;
  [[nodiscard]] std::vector<const CaseTrend*> flakiest() const;
  [[nodiscard]] std::vector<Shift> slower() const;
  [[nodiscard]] std::vector<Shift> metric_shifts() const;
  [[nodiscard]] bool has_simulated_runs() const;
};

// `glob` chooses cases by their ids or their shards'.
Result<Trends> read_trends(Database& database, const Ancestry& ancestry, const std::string& glob);

}  // namespace coord
