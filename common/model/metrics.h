// The numbers that a test measures, and what they are held against.
#pragma once

#include <map>

#include "common/base/fields.h"
#include "common/base/text.h"

namespace coord {

struct MetricSpec {
  std::string regex;

  COORD_FIELDS(regex)
};

// What one node of an attempt read, by the metric's name.
using Readings = std::map<std::string, std::string>;

struct MetricOptions {
  std::string save_baseline;

  COORD_FIELDS(save_baseline)
};

}  // namespace coord
