// What `ctest --show-only=json-v1` says about a project's tests.
#pragma once

#include "common/base/result.h"
#include "common/launch/ctest_launch.h"
#include "common/model/findings.h"

namespace coord {

Result<std::vector<FoundItem>> read_ctest_listing(std::string_view json);

// CMake's expressions have no classes or counts, and treat the whole output as one line.
std::string cmake_regex_as_re2(std::string_view regex);

}  // namespace coord
