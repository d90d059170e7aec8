#pragma once

#include <map>

#include "common/model/coverage.h"
#include "common/model/coverage_executed.h"

namespace coord {

// Every statement and branch of the measured files, and whether it was reached.
class SourceCoverage {
 public:
  // Merges what an Analysis wrote.
  Result<> add_analysis(std::string_view json);

  [[nodiscard]] std::string lcov() const;
  // `complete` is left false.
  [[nodiscard]] CoverageSummary summary() const;

 private:
  struct File {
    std::map<int, bool> lines;
    std::map<Arc, bool> branches;
  };

  std::map<std::string, File> files_;
};

}  // namespace coord
