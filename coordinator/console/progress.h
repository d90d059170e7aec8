// How far a run has come. It follows the events, so a look at it costs nothing for the shards that
// wait or have ended.
#pragma once

#include "coordinator/core/coordinator.h"

namespace coord {

// An attempt that runs, and doesn't merely queue on its node.
struct Underway {
  const Shard* shard = nullptr;
  const Attempt* attempt = nullptr;
};

// It points into the state, so it holds only until that changes.
struct Outlook {
  Duration now{};
  std::size_t total = 0;  // Tests.
  std::size_t ended = 0;
  std::size_t failed = 0;
  std::vector<Underway> runners;  // The longest first.
  std::optional<Duration> left;
  Strings waits;  // Such as "12 shards wait for 1 free GPU". Not escaped.
};

class Progress {
 public:
  void note(const State& state, const Event& event);
  Outlook look(const Coordinator& core, Duration now);

 private:
  // Of a resource each: GPUs, CPU slots and whole nodes.
  struct Amount {
    double gpus = 0;
    double cpus = 0;
    double nodes = 0;

    void add(const Amount& other, double factor);
  };
  // What a test has yet to do.
  struct Work {
    int parts = 0;                 // 0: it has ended, is pending, or is no test.
    std::optional<Duration> time;  // Of each part.
    Amount width;
    bool is_pending = false;  // It has failed, unless its hardware is to blame.
  };

  void take_on(const Coordinator& core, ShardIndex index);
  void count_parts(Work& work, int change);
  void set_pending(ShardIndex index, bool is_pending);
  void count_verdict(Work& work, const Shard& shard);
  [[nodiscard]] std::optional<Duration> time_left(const Coordinator& core,
                                                  const Outlook& outlook) const;

  std::vector<Work> work_;  // For each shard that was there at the last look.
  std::vector<ShardIndex> split_since_;
  std::size_t total_ = 0;
  std::size_t ended_ = 0;
  std::size_t failed_ = 0;
  std::size_t pending_ = 0;
  Amount known_seconds_;
  Amount unknown_width_;
  std::int64_t unknown_parts_ = 0;
  std::map<Duration, std::int64_t> known_parts_;  // By their time.
  Duration time_seen_{};                          // Of the attempts that have ended.
  std::int64_t attempts_seen_ = 0;
};

// "45s", "12m": no more exact than a guess is.
std::string rough_duration(Duration duration);

// For a log that is only appended to: the counts, and the longest runners or what all wait for.
std::string progress_line(const State& state, const Outlook& outlook);

}  // namespace coord
