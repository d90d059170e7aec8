// coverage.py, started in every Python process of an attempt by coord_coverage.py.
#pragma once

#include "agent/frameworks/runner.h"

#include "agent/coverage/meter.h"

namespace coord {

Result<> measure_python(const Site& site, const CoverageSpec& coverage, Environment& env);

// May block.
Measurement gather_python_coverage(const Site& site);

// Runs analyse.py on the whole run's data.
std::unique_ptr<Runner> python_analysis(const Site& site);

}  // namespace coord
