// `coord run --resume`: whether the command goes on with the run that is in its `--out`.
#pragma once

#include "common/os/files.h"
#include "coordinator/state/events.h"

namespace coord {

// False if the folder has no run that broke off. It is an error if that run is not the one that
// `wanted` describes, whose results it must not stand for.
Result<bool> continues_run_in(const fs::path& folder, const RunStarted& wanted);

}  // namespace coord
