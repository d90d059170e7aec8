// In a pool of mixed models, shards that only some GPUs can run go before those that run anywhere,
// which would otherwise take those GPUs and leave the others idle at the end.
#pragma once

#include <map>

#include "coordinator/state/state.h"

namespace coord {

class Scarcity {
 public:
  // The GPU-seconds that wait, by what they require.
  using Loads = std::map<Requirements, double>;

  Scarcity() = default;
  Scarcity(const State& state, const Loads& loads);

  // The greatest goes first: a shard so long that it can't wait for the others, and then those that
  // the fewest GPUs can run.
  [[nodiscard]] std::pair<bool, int> priority(const Demand& demand, Duration length) const;

 private:
  std::map<Requirements, int> unusable_gpus_;  // Empty if every shard can use every GPU.
  Duration critical_{};
};

}  // namespace coord
