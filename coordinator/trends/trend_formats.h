// What `coord history` prints and writes.
#pragma once

#include "coordinator/trends/trends.h"

namespace coord {

std::string trends_as_text(const Trends& trends);
std::string trends_as_json(const Trends& trends);
std::string trends_as_page(const Trends& trends);

// "Io.Read in unit/io_test", or the id alone where that says as much.
std::string name_of(const CaseTrend& trend);

// A line for each shard, sorted and rounded, so that a diff shows only what has really changed.
Result<std::string> durations_as_text(Database& database, const std::string& glob);

}  // namespace coord
