#pragma once

#include "coordinator/cli/options.h"

namespace coord {

// Reads the manifest, with what --failed-in and --changed-since select. The error is ready to
// print.
Result<Planner> load_plan(WhatOptions what);

}  // namespace coord
