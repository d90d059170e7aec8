// Which of the root's files are shipped.
#pragma once

#include "common/model/run_rules.h"
#include "common/wire/parcels.h"

namespace coord {

// Those that git tracks or doesn't ignore (without git, all), and what the rules add; never keys,
// or anything in `run_folder`. Blocks. Only files that have changed since the last time are read.
Result<Tree> packing_list(const RunRules& rules, const fs::path& run_folder);

}  // namespace coord
