// Reads the place that `coord drain` names, and words its answer.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

// "NODE" or "NODE:GPU".
Result<Drained> find_place_to_drain(const State& state, const std::string& place);

// What still runs there.
std::string describe_drain(const State& state, const Drained& drained, const std::string& place);

}  // namespace coord
