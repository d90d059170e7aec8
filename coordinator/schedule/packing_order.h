// The order in which a few shards should be offered to GPUs that they share by memory. Longest
// first leaves gaps that no waiting shard fits, so orders are rehearsed in a local search.
#pragma once
#include <vector>

#include "common/base/duration.h"

namespace coord {

// Equal GPUs and their queue, reduced to shares, loads and times from now.
struct PackingSketch {
  struct Job {
    Duration time{};
    int share = 0;
    int load = 0;
  };

  std::vector<std::vector<Job>> running;  // On each GPU.
  std::vector<Job> waiting;
  int slots = 1;  // With so many running, another may only take an idle GPU.
};

// Places in `waiting`. It is never worse than the order that they have, and the same each time.
std::vector<std::size_t> best_packing_order(const PackingSketch& sketch);

}  // namespace coord
