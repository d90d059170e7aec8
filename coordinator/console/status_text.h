#pragma once

#include "coordinator/core/coordinator.h"

namespace coord {

// The output of `coord status`. Only a live run knows its `waits`.
std::string status_text(const State& state, Duration now,
                        const std::optional<std::vector<Wait>>& waits);

}  // namespace coord
