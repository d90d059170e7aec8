// What a hung attempt is doing, written down by coord-inspect before the attempt is killed.
#pragma once

#include "agent/process/attempt_context.h"

namespace coord {

// Makes every Python process that gets `env` able to tell its stacks and its last collectives.
void prepare_for_inspection(const AttemptContext& context, Environment& env);

// Appends to `report`, within 30 s. Run it under the attempt's keeper: it describes what is below
// its parent. A call that it interrupts may return, so the test can end meanwhile.
Launch inspection(const AttemptContext& context, const fs::path& report);

// Where the inspection that appends to `report` leaves its RankStacks, if it finds any rank.
fs::path rank_stacks_file(const fs::path& report);

}  // namespace coord
