// Which waiting shard goes first. No one order is best, so several are rehearsed on the estimates.
#pragma once

#include <vector>

#include <optional>
#include "common/base/duration.h"

namespace coord {

struct QueueOrder {
  // Shards at least this long go first, the longest first, and the others by width and then length.
  Duration critical = kLongestDuration;
  // If this is set, all go by their length times their width to this power.
  std::optional<double> width_power;

  // The greatest goes first. `width` counts GPUs.
  [[nodiscard]] std::pair<double, double> priority(Duration length, double width) const;
};

// The cluster and its queue, reduced to GPUs and times from now.
struct Sketch {
  struct Job {
    Duration time{};
    Duration length{};  // With all that must follow it.
  };
  struct Group {
    int gpus = 1;  // On each node.
    int nodes = 1;
    std::vector<Job> jobs;  // The longest first.
  };

  std::vector<std::vector<Duration>> free_at;  // Of each GPU of each node.
  std::vector<Group> groups;
};

QueueOrder best_order(const Sketch& sketch);

}  // namespace coord
