#pragma once

#include <deque>
#include <map>
#include <set>

#include "coordinator/core/events.h"

namespace coord {

struct Node {
  NodeInfo info;
  NodeStatus status;
  // Each with its reason.
  std::optional<std::string> lost;
  std::optional<std::string> quarantined;
  std::map<int, GpuStatus> convicted;  // GPUs that failed a control.

  std::vector<int> taken;  // Of each GPU, up to kWholeGpu.
  int free_gpus = 0;
  int free_cpus = 0;
  int attempts = 0;
  bool held_alone = false;
  bool from_earlier = false;  // It joined before the run was resumed.

  [[nodiscard]] bool is_usable() const { return !lost && !quarantined; }
  [[nodiscard]] const GpuStatus& gpu_status(int gpu) const;
};

struct Attempt {
  AttemptId id = 0;
  int number = 0;
  Turn turn;
  std::vector<Seat> seats;
  Duration start{};
  Duration end{};
  std::vector<NodeReport> reports;  // For each seat.
  std::set<std::size_t> awaited;    // The seats that have not reported.
  std::optional<Judgement> judgement;
  bool discounted = false;
};

struct Shard {
  ShardSpec spec;
  std::vector<Attempt> attempts;
  std::optional<Judgement> verdict;
  bool verdict_pending = false;

  [[nodiscard]] const Attempt* find_attempt(AttemptId id) const;
};

struct State {
  RunStarted run;
  std::vector<Node> nodes;
  std::deque<Shard> shards;
  std::vector<Problem> problems;
  std::optional<RunStopping> stopping;
  std::optional<RunEnded> ended;
  Duration now{};

  AttemptId last_attempt = 0;
  std::map<AttemptId, ShardIndex> running;
  std::map<AttemptId, std::string> waiting;  // Those of `running` that queue on a node, and why.
  std::set<std::string> held_locks;
  std::map<std::string, NodeIndex> affinities;

  // Null once it has ended.
  [[nodiscard]] const Attempt* running_attempt(AttemptId id) const;
  [[nodiscard]] bool simulates_gpus() const;
};

// The one way in which a state changes, live and in replay. Refuses an event that doesn't fit.
Result<> apply(State& state, const Entry& entry);

}  // namespace coord
