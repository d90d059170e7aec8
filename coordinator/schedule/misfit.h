// Why a shard can't be placed, in words.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

struct Misfit {
  std::string reason;              // What it needs, what there is, and what helps.
  bool cluster_too_small = false;  // Not a fault, so --allow-unfit excuses it.
};

// Why these nodes could not hold the demand even if they were idle.
std::optional<Misfit> misfit(const State& state, const Demand& wish);

// The same for a shard's server, with the GPUs that the shard needs beside that.
std::optional<Misfit> misfit_of_service(const State& state, const ShardSpec& client);

// The busy GPUs that keep out a demand which would otherwise fit.
std::optional<std::string> busy_obstacle(const State& state, const Demand& demand);

// "gpu1:3"
std::string gpu_name(const Node& node, int gpu);

}  // namespace coord
