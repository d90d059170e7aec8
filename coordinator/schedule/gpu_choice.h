#pragma once

#include <functional>

#include "coordinator/state/state.h"

namespace coord {

struct GpuChoice {
  std::vector<int> gpus;
  int contested = 0;     // How many of them another run has leased.
  int weakest_link = 0;  // A GpuLink.
  std::int64_t memory_mib = 0;
  int spread = 0;   // What other shares have taken of them; negated where it is best to join those.
  int strikes = 0;  // Failures in a row there.
};

// The best-connected set among `candidates`, and of equal ones that which breaks up the fewest good
// links among the rest. A share that the user has chosen joins others where it can, and one of
// memory takes the emptiest GPU.
GpuChoice choose_gpus(const Node& node, const std::vector<int>& candidates, const Demand& demand,
                      const std::function<int(int)>& strikes_on);

}  // namespace coord
