#pragma once

#include "coordinator/schedule/efficiency.h"

namespace coord {

// For the summary and for `coord plan`.
std::string efficiency_lines(const Efficiency& efficiency);
std::string efficiency_as_json(const Efficiency& efficiency);

}  // namespace coord
