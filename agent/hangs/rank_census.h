// Finds the ranks among an attempt's processes, and picks the stack that speaks for each.
#pragma once

#include "agent/hangs/whereabouts.h"

namespace coord {

class RankCensus {
 public:
  // A process belongs to the rank that its variables name, whoever started it.
  RankCensus(const std::vector<Suspect>& suspects, fs::path root);

  // A process's Python stacks come first, and its native ones don't replace them.
  void add(const Suspect& process, const Result<std::vector<ThreadStack>>& stacks, bool is_python);

  // PyTorch knows its rank better than the variables do.
  void add(const Suspect& process, FlightRecord record);

  [[nodiscard]] RankStacks result() const;

 private:
  struct Member {
    pid_t pid = 0;
    std::optional<int> rank;
    bool is_wrapper = false;
    bool is_python = false;
    Whereabouts whereabouts;
    std::string missing = "none was taken";
    std::vector<LastCollective> entered;

    [[nodiscard]] int weight() const;
  };

  fs::path root_;
  int world_size_ = 0;
  std::vector<Member> members_;  // Parents before their children.
};

}  // namespace coord
