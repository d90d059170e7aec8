// The coverage of C and C++. Each rank writes its counters into a folder of its own.
#pragma once

#include <memory>

#include "agent/coverage/counter_tool.h"
#include "agent/frameworks/runner.h"
#include "common/coverage/part.h"

namespace coord {

void direct_counters(Environment& env, const fs::path& folder);

class NativeCoverage {
 public:
  NativeCoverage(const AttemptContext& context, CoverageSpec coverage);

  void prepare(Environment& env, int rank);
  // None if there is nothing to read. May block.
  std::optional<Launch> harvest();
  // Lists the lines of every object in the build folders. May block.
  Result<Launch> list_lines();
  // Call it after the process of `harvest` or `list_lines` has run. Fails if the counts would be
  // wrong. May block.
  Result<> gather(CoveragePart& part) const;

 private:
  [[nodiscard]] fs::path file(const std::string& name) const;
  [[nodiscard]] Result<Launch> launch_for(Counters counters) const;

  const AttemptContext& context_;
  CoverageSpec coverage_;
  const CounterTool& tool_;
  std::vector<int> ranks_;
  Strings gaps_;
  bool was_killed_ = false;
  std::optional<Result<Launch>> launched_;
};

// Finds the code that no test ran, nor even linked.
std::unique_ptr<Runner> native_analysis(const AttemptContext& context,
                                        const CoverageSpec& coverage);

}  // namespace coord
