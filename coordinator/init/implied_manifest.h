// The manifest that --pytest, --gtest, --ctest and --gpus stand for.
#pragma once

#include "common/base/text.h"
#include "common/os/files.h"

namespace coord {

struct ImpliedSuites {
  Strings pytest;
  Strings gtest;
  std::string ctest;
  std::string gpus;
  Strings args;  // What follows `--`.

  [[nodiscard]] bool empty() const { return pytest.empty() && gtest.empty() && ctest.empty(); }
};

// Its root is the current folder. It is a real file, named after its text, so that `resume` and
// whatever else needs a run's manifest finds this one like any other.
Result<fs::path> write_implied_manifest(const ImpliedSuites& suites);

}  // namespace coord
