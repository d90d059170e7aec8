// A run's progress as text: the view of a terminal, and `coord status`.
#pragma once

#include "coordinator/console/progress.h"
#include "coordinator/console/screen.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/report/style.h"

namespace coord {

// A progress bar, a row for each GPU or else for each node, and what the other shards wait for.
// No line is as wide as the screen, and together they leave a third of it free.
Strings live_view(const State& state, const Outlook& outlook, ScreenSize size, const Style& style);

// The output of `coord status`. Only a live run knows its `waits`.
std::string status_text(const State& state, Duration now,
                        const std::optional<std::vector<Wait>>& waits);

}  // namespace coord
