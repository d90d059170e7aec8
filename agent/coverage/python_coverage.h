// coverage.py, started in every Python process of an attempt by coord_coverage.py.
#pragma once

#include <memory>

#include "agent/frameworks/runner.h"
#include "common/coverage/part.h"

namespace coord {

class PythonCoverage {
 public:
  PythonCoverage(const AttemptContext& context, CoverageSpec coverage)
      : context_(context), coverage_(std::move(coverage)) {}

  Result<> prepare(Environment& env, int rank);
  // Fails if coverage.py could not measure at all. May block.
  Result<> gather(CoveragePart& part) const;

 private:
  [[nodiscard]] fs::path folder_of(int rank) const;
  Result<> gather_rank(int rank, CoveragePart& part) const;
  void add(const Executed& stored, CoveragePart& part) const;

  const AttemptContext& context_;
  CoverageSpec coverage_;
  std::vector<int> ranks_;
};

// Runs analyse.py on what a run executed.
std::unique_ptr<Runner> python_analysis(const AttemptContext& context,
                                        const CoverageSpec& coverage);

}  // namespace coord
