// From version 1 of the history, which had each shard's last verdicts but no runs.
#pragma once

#include "common/os/sqlite.h"

namespace coord {

// Logs those verdicts as runs without a commit, in an empty run log. The last has the cases.
Result<> log_old_verdicts(Database& database);

}  // namespace coord
