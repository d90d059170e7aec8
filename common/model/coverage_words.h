// Coverage figures as the reports print them.
#pragma once

#include "common/model/coverage.h"

namespace coord {

// "96.1%". Rounded down, so that 100% means all. 0 of 0 is 100%.
std::string percent_hit(std::size_t hit, std::size_t all);

// A line such as "  src/a.py: 3-5, 9" for each of the first files, each after a newline.
std::string uncovered_lines(const DiffCoverage& diff);

}  // namespace coord
