// How one of CTest's tests starts: as ctest would start it.
#pragma once

#include "common/base/result.h"
#include "common/launch/test_launch.h"

namespace coord {

// Slots of a resource other than a GPU.
struct CtestResource {
  std::size_t group = 0;
  std::string type;
  int slots = 1;
  std::string id;  // From the resource spec file. Empty without one.

  COORD_FIELDS(group, type, slots, id)
};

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
  std::vector<CtestResource> resources;
  std::string lacking;  // A type of which the resource spec file has too little.

  static Result<CtestTest> from_detail(std::string_view detail);
  [[nodiscard]] std::string to_detail() const;
  // CTest has written a root into its paths.
  void move_root(std::string_view from, std::string_view to);

  COORD_FIELDS(command, folder, environment, modifications, required_files, pass_patterns,
               fail_patterns, skip_patterns, skip_code, will_fail, gpu_groups, gpu_type, resources,
               lacking)
};

Result<TestLaunch> ctest_launch(const LaunchRequest& request);

}  // namespace coord
