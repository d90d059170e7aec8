// Entries for `known_failures`, ready to paste, for the failures that aren't this change's.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

// Each is an element of a YAML list, on one line.
Strings offered_entries(const State& state);

}  // namespace coord
