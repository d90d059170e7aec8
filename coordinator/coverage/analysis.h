// An Analysis: the task in which an agent works out what a run's tests missed.
#pragma once

#include "common/coverage/part.h"
#include "common/os/files.h"
#include "coordinator/state/state.h"
#include "coordinator/workspace/secret_values.h"

namespace coord {

// For a test that has `tool`. Tests whose tasks have the same `detail` share one.
ShardSpec analysis_task(const ShardSpec& test, CoverageTool tool);

Result<CoveragePart> read_analysis(const fs::path& run_folder, const Shard& task,
                                   const SecretValues& secrets);

// The id that `analysis_task` gave it. A resumed run adds a number to that.
std::string group_of_analysis(const ShardSpec& task);

}  // namespace coord
