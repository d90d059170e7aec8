// For --order failures: which shards go before their turn. The likeliest to fail for each
// GPU-second go first, but only for a part of the work, so that the long ones still end in time.
#pragma once

#include <limits>
#include <vector>

namespace coord {

class Urgency {
 public:
  struct Job {
    double chance = 0;
    double seconds = 0;
    double width = 1;  // Its part of the GPUs or CPU slots that it competes for, up to 1.
  };

  // It leaves every shard in its turn.
  Urgency() = default;
  explicit Urgency(std::vector<Job> jobs);

  // The greatest goes first. 0: in its turn. Others wait for one that `is_awaited`.
  [[nodiscard]] double of(const Job& job, bool is_awaited) const;

 private:
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  double least_yield_ = kNever;
  double long_seconds_ = kNever;  // One that is as long would end last if it waited.
};

}  // namespace coord
