#pragma once

#include "coordinator/cli/options.h"

namespace coord {

// Reads the manifest, and adds what --failed-in and --changed-since select to `what`. The error is
// ready to print.
Result<Planner> load_plan(WhatOptions& what);

}  // namespace coord
