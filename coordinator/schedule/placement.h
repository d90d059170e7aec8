// Finds the nodes, GPUs and CPU slots that can serve a demand.
#pragma once

#include <functional>
#include "coordinator/state/state.h"

namespace coord {

// A GPU, a whole node, or a node's CPU slots.
struct Hardware {
  static constexpr int kWholeNode = -1;
  static constexpr int kCpus = -2;  // Its CPU slots.
  NodeIndex node = 0;
  int gpu = kWholeNode;

  auto operator<=>(const Hardware&) const = default;
};

// How much a placement overlooks. Each step includes those before it.
enum class Reach {
  Free,
  Contested,  // Other runs' leases, behind which an attempt can queue.
  Idle,       // This run's own attempts.
  Ever,       // Busy GPUs, and nodes that are short of something.
  AtBest,     // Lost nodes and quarantines.
};

struct Leeway {
  Reach reach = Reach::Free;
  const std::set<Hardware>* paused = nullptr;
  const Attempt* instead_of = nullptr;  // Its seats and locks count as free.
  const std::map<Hardware, int>* strikes =
      nullptr;               // Of equal choices, those with fewer are better.
  bool keeps_clear = false;  // An exclusive demand keeps off a node of which a part is paused.
  // For a GPU that has room beside its tenants.
  const std::function<bool(Hardware)>* may_join = nullptr;
};

// The best seats, or none.
std::vector<Seat> place(const State& state, const Demand& wish, const Leeway& leeway = {});
bool fits(const State& state, const Demand& demand, const Leeway& leeway);

// How many attempts may run on the node at once, if some share its GPUs.
int slots_for_sharing(const NodeInfo& node);

// GPUs of one node that could serve a demand together.
struct Offer {
  NodeIndex node = 0;
  std::vector<int> gpus;
};
// Every offer to a settled demand, in sets whose nodes could serve it together.
std::vector<std::vector<Offer>> all_offers(const State& state, const Demand& demand,
                                           const Leeway& leeway);

// The demand with its wishes cut down to what the nodes have.
Demand settled_demand(const State& state, Demand demand);

}  // namespace coord
