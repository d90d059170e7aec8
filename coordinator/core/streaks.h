// The failures in a row on each GPU and node. They make it a suspect, once tests pass elsewhere.
// Only a control decides: one of those tests, run on the suspect.
#pragma once

#include "coordinator/schedule/placement.h"

namespace coord {

struct Trial {
  Hardware suspect;
  ShardSpec control;
  // The same test on the hardware where it had passed, since a test that can't run twice would fail
  // anywhere.
  ShardSpec counter;
  std::string control_failure;  // Once it has failed.
};

class Streaks {
 public:
  struct Strike {
    ShardIndex shard = 0;
    AttemptId attempt = 0;
    bool used_gpus = false;
  };

  // Takes each attempt of a test or a control, when it has ended.
  void observe(const State& state, const Attempt& attempt);

  // Call it when a node has joined again, which gives its hardware a new index.
  void follow_nodes(const State& state);
  // The controls to run now. Their suspects are paused until `close`.
  std::vector<Trial> open_trials(const State& state);
  // Ends the streak, and returns its failures. Empty if a pass has ended it meanwhile.
  std::vector<Strike> close(Hardware suspect);
  // This test failed where it had passed.
  void distrust(const std::string& shard_id) { distrusted_.insert(shard_id); }
  // No more evidence will come.
  void close_all();

  // A failure of this shard may yet turn out to be the hardware's.
  [[nodiscard]] bool doubts(ShardIndex shard) const { return doubted_.contains(shard); }
  // One more failure on the attempt's hardware would call for a control.
  [[nodiscard]] bool is_nearly_suspect(const State& state, const Attempt& attempt) const;
  // Some hardware has failed often enough for a control.
  [[nodiscard]] bool has_suspect() const;
  // The shards about which doubt has ended since the last call.
  std::vector<ShardIndex> take_cleared() { return std::exchange(cleared_, {}); }
  [[nodiscard]] const std::set<Hardware>& paused() const { return paused_; }

  [[nodiscard]] const std::map<Hardware, int>& strikes() const { return strikes_; }

 private:
  struct Streak {
    Duration since{};
    std::vector<Strike> strikes;
  };
  struct Pass {
    ShardIndex shard = 0;
    Seat seat;
    Duration end{};
    Duration time{};
  };

  [[nodiscard]] bool is_suspect(const State& state, Hardware hardware, const Streak& streak) const;
  [[nodiscard]] std::optional<Trial> choose_control(const State& state, Hardware suspect,
                                                    const Streak& streak) const;
  [[nodiscard]] ShardSpec as_control(const State& state, ShardSpec spec, Hardware place) const;
  [[nodiscard]] int strikes_on(Hardware hardware) const;
  [[nodiscard]] int gpu_to_try(const State& state, Hardware suspect) const;

  std::map<Hardware, Streak> streaks_;
  std::map<Hardware, int> strikes_;  // The length of each streak.
  std::set<std::string> distrusted_;
  std::set<Hardware> paused_;
  std::deque<Pass> passes_;            // The latest.
  std::map<ShardIndex, int> doubted_;  // With the number of its strikes.
  std::vector<ShardIndex> cleared_;
  bool has_news_ = false;
};

}  // namespace coord
