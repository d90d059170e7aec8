// What `ctest --show-only=json-v1` says about a project's tests.
#pragma once

#include "common/base/result.h"
#include "common/launch/ctest_launch.h"
#include "common/model/findings.h"

namespace coord {

// What holds for all tests of a build folder.
struct CtestSettings {
  std::string build_folder;
  std::optional<Duration> timeout;  // For those that have no TIMEOUT.
  // Shell scripts, which become items of their own.
  std::string pre_test;
  std::string post_test;
};

Result<std::vector<FoundItem>> read_ctest_listing(std::string_view json,
                                                  const CtestSettings& settings = {});

// The last value that ctest's arguments give `flag`, or empty.
std::string ctest_flag_value(const Strings& args, const std::string& flag);

// CMake's expressions have no classes or counts, and treat the whole output as one line.
std::string cmake_regex_as_re2(std::string_view regex);

}  // namespace coord
