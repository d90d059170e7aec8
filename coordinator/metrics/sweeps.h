// Holds the shards of an `each` suite against each other, to find the hardware that is slow.
#pragma once

#include "coordinator/metrics/measures.h"

namespace coord {

struct SweepStop {
  const Shard* shard = nullptr;
  Strings members;  // Its node, its GPU, or the two nodes of its pair.
  Measure measure;
  double lag = 0;  // How much worse it is than the sweep's typical value, as a fraction.

  [[nodiscard]] bool is_slow() const;
};

// One metric of the shards that differ only in where `each` put them, on one model of GPU.
struct Sweep {
  std::string suite;
  std::string label;  // Their id, with `*` for the place.
  std::string each;   // "node", "gpu" or "pair".
  // The median of each member's best value, so one slow node doesn't drag it down with its pairs.
  double typical = 0;
  std::vector<SweepStop> stops;  // The slowest comes first. Never empty.
};

std::vector<Sweep> sweeps_of(const State& state);

// Names the slow nodes, GPUs and links.
std::vector<Problem> check_sweep(const Sweep& sweep);

}  // namespace coord
