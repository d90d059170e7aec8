// The nodes, GPUs or pairs of nodes on which `each` runs a suite.
#pragma once

#include <functional>

#include "common/model/shard.h"
#include "coordinator/manifest/kind.h"

namespace coord::manifest {

struct SweepTarget {
  std::string name;  // As in ids: "a", "a:0" or "a+b".
  std::vector<const NodeInfo*> nodes;
  const Gpu* gpu = nullptr;

  // Broken hardware qualifies wherever it might, so that a sweep can't pass by leaving it out.
  [[nodiscard]] bool qualifies_for(const Demand& demand) const;
  void pin(Demand& demand) const;
};

// In the order of the nodes' names, until `visit` returns false.
void visit_targets(Each each, const std::vector<NodeInfo>& nodes,
                   const std::function<bool(const SweepTarget&)>& visit);

}  // namespace coord::manifest
