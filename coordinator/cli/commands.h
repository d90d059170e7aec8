// Each returns the exit code.
#pragma once

#include "coordinator/cli/options.h"

namespace coord {

int execute(const RunCommand& command);
int execute(ListCommand command);
int execute(CheckCommand command);
int execute(const KeygenCommand& command);
inline int execute(Done done) { return done.exit_code; }

}  // namespace coord
