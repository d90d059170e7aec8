// How pytest starts.
#pragma once

#include "common/base/result.h"
#include "common/launch/test_launch.h"

namespace coord {

// How the discovery came to a file. It travels as the item's `detail`.
struct PytestOrigin {
  std::string ini;
  std::string confcutdir;
  Strings kinds;  // The classes that collected it.

  [[nodiscard]] std::string to_detail() const;
  static PytestOrigin from_detail(std::string_view detail);
  COORD_FIELDS(ini, confcutdir, kinds)
};

// pytest reads `[` and `::` in an argument as the start of a case's id.
bool looks_like_pytest_case(std::string_view path);

Result<TestLaunch> pytest_launch(const LaunchRequest& request);

}  // namespace coord
