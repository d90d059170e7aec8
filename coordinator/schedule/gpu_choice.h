// Chooses which of a node's GPUs an attempt gets.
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

// The best-connected set among `candidates`. Of equal sets, it takes the one that leaves the other
// GPUs best connected. A share from `gpus` joins other shares where it can, and a share from
// `gpu_memory` takes the emptiest GPU.
GpuChoice choose_gpus(const Node& node, const std::vector<int>& candidates, const Demand& demand,
                      const std::function<int(int)>& strikes_on);

}  // namespace coord
