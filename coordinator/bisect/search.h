// A bisection from its ends to its finding: it checks that the ends differ, and then tries commits
// until it is sure. It runs nothing itself.
#pragma once

#include <functional>

#include "common/base/result.h"
#include "coordinator/bisect/bisection.h"

namespace coord {

// What one run of one commit showed. An error in its place ends the search.
struct Probe {
  std::string obstacle;  // Why the commit can't be tested. Then it showed nothing else.
  bool failed = false;
  std::optional<double> value;  // Where the search is for a metric.
};
using Prober = std::function<Result<Probe>(std::size_t commit)>;

struct SearchResult {
  Bisection::Finding finding;
  int runs = 0;  // Without those that checked the ends.
  int end_runs = 0;
  // For a metric: its medians at the two ends.
  std::optional<std::pair<double, double>> values;
};

// The commits are as for Bisection. The error's code is FoundNothing if the ends are not as they
// were said to be.
Result<SearchResult> search_commits(const std::vector<std::vector<std::size_t>>& parents,
                                    const Prober& probe);

}  // namespace coord
