// The queue of work items, which are called turns here, and the order in which they start.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "coordinator/schedule/order.h"
#include "coordinator/schedule/scarcity.h"
#include "coordinator/state/state.h"

namespace coord {

// What decides a turn's place in the queue.
struct Standing {
  // The first goes first. A server holds its GPUs for its clients, and shards wait for tasks.
  enum class Tier { Client, Task, Usual, Last };

  Tier tier = Tier::Usual;
  std::optional<Duration> time;
  Duration tail{};     // What must follow it, through `needs`.
  double urgency = 0;  // Within its tier, it counts before its length.
};

// The turns that wait for one service.
struct Backlog {
  WorkItem first;
  std::size_t count = 0;
  std::size_t of_unknown_time = 0;
  Duration known_time{};
  bool has_locks = false;
};

// The turns that wait for a seat, grouped by what they need and sorted by their length, so that a
// decision costs one look at each group and not a pass over the queue. Locks make no groups, since
// each shard may have its own: a turn whose lock is held stands aside until that is free. Nor
// do sizes of memory: where the first of a group doesn't fit, the next few are tried.
class Queue {
 public:
  struct Taker {
    std::function<bool(const WorkItem&, std::optional<Duration> time)> take;
    // The longest gap that a shorter turn of the group could fill, if there is one.
    std::function<std::optional<Duration>()> gap;
    // Neither this turn nor another of its group was taken.
    std::function<void(const WorkItem&)> blocked;
    // One of the turn's locks that is held, or null.
    std::function<const std::string*(const WorkItem&)> held_lock;
  };

  // What stands in for unknown times, and for a node's GPUs in `all` and `exclusive`.
  struct Scale {
    Duration assumed_time = std::chrono::minutes(1);
    int node_gpus = 1;
  };

  void push(Demand demand, WorkItem turn, Standing standing, Duration not_before = {});
  // Offers the turns in their order. A group is passed over once it is blocked.
  void offer(Duration now, const Taker& taker);
  // Removes the turns that `unwanted` picks, delayed ones too, and returns them.
  std::vector<WorkItem> remove_if(const std::function<bool(const WorkItem&)>& unwanted);
  void revise(const std::function<Standing(const WorkItem&)>& standing_of);

  // Those that wait for locks go back to their groups, so that a sketch has them too.
  void let_all_in() { let_in({}); }
  // These turns go in this order, and keep no room for themselves. Others of their tier go first.
  void arrange(const std::vector<WorkItem>& order);
  void set_scale(Scale scale) { scale_ = scale; }
  void set_order(QueueOrder order) { order_ = order; }
  void set_scarcity(Scarcity scarcity) { scarcity_ = std::move(scarcity); }
  // Of the turns that need GPUs.
  [[nodiscard]] std::vector<Sketch::Group> sketch() const;
  [[nodiscard]] Scarcity::Loads loads() const;
  // As they were arranged, or else the longest first.
  [[nodiscard]] std::vector<WorkItem> turns_for_gpus() const;
  // Some turn waits for what a server may hold: GPUs, a whole node or a fixed port.
  [[nodiscard]] bool wants_gpus() const;
  // By the key of their service.
  [[nodiscard]] std::map<std::string, Backlog> backlogs() const;

  [[nodiscard]] bool empty() const {
    return groups_.empty() && locked_out_.empty() && delayed_.empty();
  }
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::size_t group_count() const { return groups_.size(); }
  [[nodiscard]] bool has_shares() const;
  [[nodiscard]] bool has_packed() const;
  [[nodiscard]] std::optional<Duration> next_due() const;
  // The first turn of each group, and of those that wait for each lock.
  [[nodiscard]] std::vector<const WorkItem*> fronts() const;
  // The same, each with the length of its group, and then the delayed turns.
  struct Line {
    const WorkItem* first = nullptr;
    std::size_t length = 1;
    std::optional<Duration> not_before;
  };
  [[nodiscard]] std::vector<Line> lines() const;

 private:
  struct Key {
    Standing::Tier tier = Standing::Tier::Usual;
    bool knows_times = false;
    Demand demand;  // Without its locks and its footprint.
    bool has_locks = false;
    bool is_packed = false;
    int place = 0;  // From 1, if it has been arranged.
    bool operator<(const Key& other) const;
  };
  struct Item {
    Duration length{};  // Its time, if that is known, and its tail.
    std::int64_t number = 0;
    Duration time{};
    WorkItem turn;
    double urgency = 0;

    bool operator<(const Item& other) const {
      if (urgency != other.urgency) return urgency > other.urgency;
      return length != other.length ? length > other.length : number < other.number;
    }
  };
  using Groups = std::map<Key, std::set<Item>>;
  using Rank = std::tuple<int, double, int, std::pair<bool, int>, std::pair<double, double>, bool,
                          int, int, bool, std::int64_t>;

  [[nodiscard]] int gpus_on_each(const Demand& demand) const;
  [[nodiscard]] Duration unknown_part(const Key& key) const {
    return key.knows_times ? Duration{} : scale_.assumed_time;
  }
  [[nodiscard]] Rank rank_of(const Groups::value_type& group) const;

  // For each lock that is free, the first turn that waited for it goes back to its group.
  void let_in(const Taker& taker);

  Groups groups_;
  std::map<std::string, std::map<Item, Key>> locked_out_;
  std::multimap<Duration, std::pair<Key, Item>> delayed_;
  QueueOrder order_;
  Scarcity scarcity_;
  Scale scale_;
  std::int64_t pushed_ = 0;
};

}  // namespace coord
