// A typo in a flag or a key can name any file. These functions refuse to replace a file that coord
// can't have written.
#pragma once

#include "coordinator/coverage/merge_files.h"
#include "coordinator/plan/planner.h"

namespace coord {

Result<> refuse_foreign_outputs(const Planner& planner);
Result<> refuse_foreign_output(const MergeRequest& request);

}  // namespace coord
