// When a wide shard is next in the queue, it reserves the GPUs that it will get. Only shards that
// will have ended by then may use them. Reservations are made anew in each pass over the queue.
#pragma once

#include "coordinator/schedule/placement.h"

namespace coord {

// When the hardware that is in use should be free. An attempt that is overdue, or has no estimate,
// is taken to last as long again as it has overrun.
class Timetable {
 public:
  struct End {
    Duration time{};
    // It began while another shard waited. If its overrun opened a gap, the attempts in that gap
    // could open the next, and that shard would wait for ever.
    bool is_filler = false;

    auto operator<=>(const End&) const = default;
  };

  void note(const State& state, const std::vector<Seat>& seats, bool exclusive, End end);
  // From `now`. None if it is free.
  [[nodiscard]] std::optional<Duration> busy_for(const State& state, Hardware hardware,
                                                 Duration now) const;

 private:
  std::vector<std::vector<End>> ends_;  // For each node: its own, then its GPUs'.
};

class Reservations {
 public:
  // `paused` is what nothing may use anyway.
  explicit Reservations(const std::set<Hardware>& paused) : paused_(paused) {}

  // Does nothing if a shard that wants the same nodes has reserved already.
  void add(const State& state, const Timetable& timetable, const Demand& wish, Duration now);
  // What an attempt that takes this long must keep off.
  const std::set<Hardware>& barred_to(std::optional<Duration> time);
  [[nodiscard]] std::optional<Duration> longest_gap() const;
  [[nodiscard]] bool empty() const { return list_.empty(); }
  void clear() { list_.clear(); }

 private:
  struct Reservation {
    Requirements needs;
    Strings on_nodes;
    bool is_for_gpus = false;
    Duration gap{};
    std::vector<Hardware> hardware;
  };

  const std::set<Hardware>& paused_;
  std::vector<Reservation> list_;
  std::set<Hardware> barred_;
};

}  // namespace coord
