#pragma once

#include <map>
#include <set>

#include "coordinator/state/events.h"

namespace coord {

// The nodes by their kind and by the room that they have left, so that a placement needs a look at
// a few nodes of each kind and not a pass over the cluster.
class RoomIndex {
 public:
  // Nodes with the same GPUs, labels and CPU slots.
  struct Kind {
    NodeIndex first = 0;
    std::set<std::pair<int, NodeIndex>> by_gpus;  // The tightest first, in shares.
    std::set<std::pair<int, NodeIndex>> by_cpus;  // The roomiest first, so the count is negated.
  };

  // The same text for nodes of one kind.
  static std::string kind_of(const NodeInfo& node);

  void add(const NodeInfo& node);
  // -1 as the seat is taken, +1 as it is left.
  void change(const Seat& seat, int sign);
  [[nodiscard]] const std::vector<Kind>& kinds() const { return kinds_; }

 private:
  struct Room {
    std::size_t kind = 0;
    int gpus = 0;
    int cpus = 0;
  };

  std::map<std::string, std::size_t> kind_numbers_;
  std::vector<Kind> kinds_;
  std::vector<Room> rooms_;  // By node.
};

}  // namespace coord
