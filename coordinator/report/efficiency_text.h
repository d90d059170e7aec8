#pragma once

#include "coordinator/core/efficiency.h"

namespace coord {

// For the summary and for `coord plan`.
std::string efficiency_lines(const Efficiency& efficiency);
std::string efficiency_as_json(const Efficiency& efficiency);

// The output of `coord plan`, from a dry run.
std::string plan_as_text(const State& state);
std::string plan_as_json(const State& state);

}  // namespace coord
