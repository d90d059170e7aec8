#pragma once

#include "common/base/json_writer.h"
#include "coordinator/schedule/efficiency.h"

namespace coord {

// For the summary and for `coord plan`.
std::string efficiency_lines(const Efficiency& efficiency);
// Into an object that is open.
void write_efficiency_members(JsonWriter& out, const Efficiency& efficiency);

}  // namespace coord
