// What a terminal shows below the lines that scroll by.
#pragma once

#include "coordinator/console/progress.h"
#include "coordinator/console/screen.h"
#include "coordinator/report/style.h"

namespace coord {

// A progress bar, a row for each GPU or else for each node, and what the other shards wait for.
// No line is as wide as the screen, and together they leave a third of it free.
Strings live_view(const State& state, const Outlook& outlook, ScreenSize size, const Style& style);

}  // namespace coord
