#pragma once

#include "common/base/json_writer.h"
#include "coordinator/schedule/efficiency.h"

namespace coord {

// For the summary and for `coord plan`.
std::string efficiency_lines(const Efficiency& efficiency);

// The shards that took most of a GPU's memory, and the settings that would help. May be empty.
Strings grabbed_card_lines(const State& state);
// Into an object that is open.
void write_efficiency_members(JsonWriter& out, const Efficiency& efficiency);

}  // namespace coord
