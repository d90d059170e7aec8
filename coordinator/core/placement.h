#pragma once

#include "coordinator/core/state.h"

namespace coord {

// Seats that are free now, or none.
std::vector<Seat> place(const State& state, const Demand& demand);

struct Misfit {
  std::string reason;              // What it needs, what there is, and what helps.
  bool cluster_too_small = false;  // Not a fault, so --allow-unfit excuses it.
};

// Why these nodes could not hold the demand even if they were idle.
std::optional<Misfit> misfit(const State& state, const Demand& demand);

}  // namespace coord
