// How well a run, real or predicted, used its GPUs.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

struct Efficiency {
  enum class Limit { Gpus, Cpus, Shard, Chain, Lock };

  Duration time{};
  // No schedule of these attempts on these nodes is shorter.
  Duration lower_bound{};
  Limit limit = Limit::Gpus;
  std::string limited_by;         // The shard, the last shard of the chain, or the lock.
  std::optional<double> gpu_use;  // From 0 to 1. None without GPUs.
  Duration bound_with_twice_the_nodes{};
  std::optional<Duration> bound_with_split;  // If that shard can be split, and it would help.
  std::optional<Duration> bound_with_isolate_none;  // Likewise.
  std::optional<Duration> bound_with_gpu_memory;    // Likewise, from the peaks that were seen.

  // The time that tests held their GPUs outside their cases; without GPUs, their CPU slots.
  struct StartUp {
    double seconds = 0;
    double share = 0;  // Of all that tests held.
    bool is_of_gpus = false;
  };
  std::optional<StartUp> start_up;  // None unless a run that has ended had cases.
};
COORD_ENUM_NAMES(Efficiency::Limit, "gpus", "cpus", "shard", "chain", "lock")

// None if no test ran.
std::optional<Efficiency> efficiency_of(const State& state);

}  // namespace coord
