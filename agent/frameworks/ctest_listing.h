// What `ctest --show-only=json-v1` says about a project's tests.
#pragma once

#include "common/base/result.h"
#include "common/model/findings.h"

namespace coord {

// What running and judging a test takes. It travels as the item's `detail`.
struct CtestTest {
  Strings command;  // Empty if CTest can't find the program.
  std::string folder;
  Strings environment;
  Strings modifications;
  Strings required_files;
  // As RE2 patterns.
  Strings pass_patterns;
  Strings fail_patterns;
  Strings skip_patterns;
  std::optional<int> skip_code;
  bool will_fail = false;
  // For each resource group, the slots that it wants on each of its GPUs.
  std::vector<std::vector<int>> gpu_groups;
  std::string gpu_type;  // "gpus" or "gpu", as the project has it.

  static Result<CtestTest> from_detail(std::string_view detail);
  [[nodiscard]] std::string to_detail() const;

  COORD_FIELDS(command, folder, environment, modifications, required_files, pass_patterns,
               fail_patterns, skip_patterns, skip_code, will_fail, gpu_groups, gpu_type)
};

Result<std::vector<FoundItem>> read_ctest_listing(std::string_view json);

// CMake's expressions have no classes or counts, and treat the whole output as one line.
std::string cmake_regex_as_re2(std::string_view regex);

}  // namespace coord
