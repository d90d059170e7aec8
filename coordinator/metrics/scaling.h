// How a metric changes with the size of its job.
#pragma once

#include "coordinator/metrics/measures.h"

namespace coord {

struct ScalingPoint {
  std::string size;              // As the matrix has it.
  const Shard* shard = nullptr;  // Null if the run didn't take it.
  std::optional<Measure> measure;
  std::optional<double> min_efficiency;  // Only where it is asserted.

  // Against the smallest point. Where there are none, `gap` says why.
  std::optional<double> speedup;
  std::optional<double> efficiency;
  std::string gap;

  [[nodiscard]] bool falls_short() const;
};

// The shards that differ in nothing but one matrix value.
struct Series {
  std::string suite;
  std::string label;  // Their id, with `*` for that value.
  std::string metric;
  const MetricSpec* spec = nullptr;  // It has `scaling`.
  std::vector<ScalingPoint> points;  // The smallest comes first.
  bool on_pretend_nodes = false;
  bool waived = false;  // `real_nodes` has set a `min_efficiency` aside.
};

// A shard's id with `*` for its value of `over`.
std::string scaling_label(const ShardSpec& spec, const std::string& over);

// Leaves out those of which every shard was skipped.
std::vector<Series> scaling_series(const State& state);

std::vector<Problem> check_series(const Series& series);

}  // namespace coord
