// What metrics mean for attempts, shards and the run.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

// The values of a metric, one for each repeat.
struct Spread {
  double median = 0;
  double low = 0;
  double high = 0;
  std::size_t count = 0;
};

// Drops the noise that arithmetic leaves in the last digits.
double without_noise(double value);
// `values` isn't empty.
Spread spread_of(std::vector<double> values);

// One metric of one shard on one model of GPU. Values from different models are never mixed.
struct Measure {
  std::string name;
  const MetricSpec* spec = nullptr;
  std::string model;  // As the baseline names it.
  Spread values;
  std::optional<double> baseline;
  bool on_pretend_nodes = false;  // Simulated ones, or several that are one machine.
};

// From the last attempt of each repeat, also of a shard that failed.
std::vector<Measure> measures_of(const State& state, const Shard& shard);
// The same by name alone.
std::map<std::string, Spread> spreads_of(const Shard& shard);

// By how much `value` is worse than `reference`, as a fraction of that. Negative if it is better.
double worsening(Better better, double value, double reference);
// `amount > limit`, by more than the rounding of their arithmetic.
bool exceeds(double amount, double limit);
// Which of its bounds it breaks, and how. Empty if it keeps them all.
std::string breach_of(const Measure& measure);

// "12.5 GB/s"
std::string format_value(double value, std::string_view unit, int digits = 6);
// "12.5%" for 0.125.
std::string format_percent(double fraction);

// Each takes the judgement that everything but the metrics gave. Every attempt must give every
// metric; with --repeat, only the median is held against the bounds.
Judgement weigh_readings(const State& state, const Attempt& attempt, Judgement judgement);
Judgement weigh_measures(const State& state, const Shard& shard, Judgement verdict);
// When every shard has its verdict.
std::vector<Problem> check_measures(const State& state);

}  // namespace coord
