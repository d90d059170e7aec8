// The numbers that a test measures, and what they are held against.
#pragma once

#include <map>
#include <optional>

#include "common/base/fields.h"
#include "common/base/text.h"

namespace coord {

enum class Better { Higher, Lower };
COORD_ENUM_NAMES(Better, "higher", "lower")

// What a perfect system does as the size grows: improve in proportion, or stay as it is.
enum class Ideal { Linear, Flat };
COORD_ENUM_NAMES(Ideal, "linear", "flat")

struct ScalingRule {
  std::string over;  // A key of the matrix.
  Ideal ideal = Ideal::Linear;
  std::optional<double> min_efficiency;
  bool real_nodes = false;  // `min_efficiency` doesn't hold on pretend nodes.
  // Of all points that the manifest has in this series, so that a filter can't hide one.
  Strings sizes;

  COORD_FIELDS(over, ideal, min_efficiency, real_nodes, sizes)
};

struct MetricSpec {
  std::string regex;  // Empty: it is read from kMetricsInput.
  std::string unit;
  Better better = Better::Higher;
  std::optional<double> min;
  std::optional<double> max;
  double tolerance = 0.05;        // How much worse than the baseline it may be.
  std::optional<double> max_lag;  // The same against the other nodes of an `each` sweep.
  std::optional<ScalingRule> scaling;

  COORD_FIELDS(regex, unit, better, min, max, tolerance, max_lag, scaling)
};

// In $COORD_OUT.
inline constexpr std::string_view kMetricsInput = "metrics.json";

struct Reading {
  std::string text;   // As the test wrote it, which may be no number.
  std::string fault;  // Why its file can't be read.

  COORD_FIELDS(text, fault)
};

// What one node of an attempt found, by the metric's name.
using Readings = std::map<std::string, Reading>;

struct BaselineValue {
  double value = 0;
  std::string unit;

  bool operator==(const BaselineValue&) const = default;
  COORD_FIELDS(value, unit)
};

using BaselineValues = std::map<std::string, BaselineValue>;  // By the metric's name.
// By the shard's id, and then by the model of its GPUs.
using Baseline = std::map<std::string, std::map<std::string, BaselineValues>>;

struct MetricOptions {
  std::string baseline_file;  // As the user named it. Empty: nothing is compared.
  Baseline baseline;
  std::string save_baseline;  // Absolute.

  COORD_FIELDS(baseline_file, baseline, save_baseline)
};

}  // namespace coord
