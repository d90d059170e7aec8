#pragma once

#include <deque>
#include <functional>
#include <map>

#include "coordinator/core/events.h"
#include "coordinator/core/state.h"

namespace coord {

// The turns that wait for a seat, grouped by what they need, so that a decision costs one look at
// each group and not a pass over the queue.
class Queue {
 public:
  void push(const ShardSpec& spec, Turn turn, Duration not_before = {});

  // Offers the first turn of each group, until `take` declines it. Tasks come first, since shards
  // wait for them; then the widest, which would find no room later.
  void offer(Duration now, const std::function<bool(const Turn&)>& take);
  // Removes the turns that `unwanted` picks, delayed ones too, and returns them.
  std::vector<Turn> remove_if(const std::function<bool(const Turn&)>& unwanted);

  [[nodiscard]] bool empty() const { return groups_.empty() && delayed_.empty(); }
  [[nodiscard]] std::optional<Duration> next_due() const;
  // The first turn of each group.
  [[nodiscard]] std::vector<const Turn*> fronts() const;
  // The same, each with the length of its group, and then the delayed turns.
  struct Line {
    const Turn* first = nullptr;
    std::size_t length = 1;
    std::optional<Duration> not_before;
  };
  [[nodiscard]] std::vector<Line> lines() const;

 private:
  struct Key {
    bool is_test = false;
    bool goes_last = false;
    Demand demand;
    bool operator<(const Key& other) const;
  };

  std::map<Key, std::deque<Turn>> groups_;
  std::multimap<Duration, std::pair<Key, Turn>> delayed_;
};

}  // namespace coord
