// The table of frameworks: how each one's tests start. A new one is a row in frameworks.cpp.
#pragma once

#include "common/base/result.h"
#include "common/launch/test_launch.h"

namespace coord {

Result<TestLaunch> test_launch(const LaunchRequest& request);

// The variables with which a framework would leave cases out in silence. No test inherits those of
// any framework, since a command or a CTest test may be a GoogleTest binary too.
Strings hidden_filter_variables();

}  // namespace coord
