// The entries of `known_failures` that should be looked at again.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

// A line for each that has expired, passes again or matches nothing, with its place. Not escaped.
Strings stale_entries(const State& state);

}  // namespace coord
