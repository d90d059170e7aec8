#pragma once

#include "common/base/result.h"
#include "coordinator/repro/repro.h"

namespace coord {

// A POSIX shell script that does what an agent did for the shard, and exits as the test does. It
// names secrets, and takes their values from its environment. `arguments` go to the test.
Result<std::string> repro_script(const Repro& repro, const Strings& arguments);

}  // namespace coord
