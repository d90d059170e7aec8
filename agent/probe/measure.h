// Times and checks a collective at each size.
#pragma once

#include "agent/probe/backend.h"
#include "agent/probe/options.h"

namespace coord::probe {

// One rank's whole run, of which rank 0 prints the results. Returns the exit code.
int measure(const Options& options, Backend& backend);

}  // namespace coord::probe
