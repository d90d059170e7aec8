// Asks the handler that coord_stacks.py has set up in a Python process.
#pragma once

#include "agent/hangs/stacks.h"
#include "common/base/duration.h"

namespace coord {

// Empty if the process isn't Python. The error says why one that is can't tell its stacks.
// Forked processes answer through one file, so ask one process at a time.
Result<std::vector<ThreadStack>> python_stacks(const Suspect& process, Duration limit);

}  // namespace coord
