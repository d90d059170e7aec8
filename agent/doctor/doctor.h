// `coord doctor`: checks that this node can run GPU tests.
#pragma once

#include "common/base/text.h"

namespace coord {

// `coord doctor ARGUMENTS`. Returns the exit code.
int run_doctor(const Strings& arguments);

}  // namespace coord
