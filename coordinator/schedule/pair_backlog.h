// The shards of a large `each: pair` sweep, on their way to the queue. There, each would be a group
// of its own, and be offered at every turn. Here they wait until both of their nodes have room.
#pragma once

#include "coordinator/state/state.h"

namespace coord {

class PairBacklog {
 public:
  [[nodiscard]] static bool takes(const Demand& demand) { return demand.on_nodes.size() == 2; }
  void push(WorkItem work, const Demand& demand);

  // Those that should join the queue now: at most one for each node, and always one that can keep
  // room for itself. A small sweep joins whole.
  std::vector<WorkItem> take_ready(const State& state);
  // Call it for all work that leaves the queue.
  void note_departure(const WorkItem& work);
  std::vector<WorkItem> take_all();

  [[nodiscard]] std::size_t size() const { return waiting_; }
  // Null if it is empty.
  [[nodiscard]] const WorkItem* first() const;

 private:
  struct Pair {
    WorkItem work;
    std::array<std::size_t, 2> ends{};  // Places in `ends_`.
    bool has_left = false;
  };
  struct End {
    std::string name;
    std::optional<NodeIndex> node;
    std::vector<std::pair<std::size_t, std::size_t>> partners;  // The other end, and the pair.
    bool is_promised = false;                                   // To a pair in the queue.
  };

  std::size_t end_named(const std::string& name);
  // Null if it has not joined.
  static const Node* node_of(const State& state, End& end);
  WorkItem let_go(Pair& pair);

  std::deque<Pair> pairs_;
  std::size_t first_ = 0;  // All before it have left.
  std::size_t waiting_ = 0;
  std::vector<End> ends_;
  std::map<std::string, std::size_t> places_;
  std::map<std::pair<ShardIndex, int>, std::array<std::size_t, 2>> promises_;  // By shard and part.
};

}  // namespace coord
