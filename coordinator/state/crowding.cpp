#include "coordinator/state/crowding.h"

#include <cmath>

namespace coord {

void Crowding::add(const State& state, const Attempt& attempt) {
  const Shard& shard = state.shards[attempt.turn.shard];
  const Outcome outcome = attempt.judgement.value_or(Judgement{}).outcome;
  if (attempt.neighbours.empty() || shard.spec.role != Role::Test || shard.parts_in_repeat() > 1 ||
      !attempt.turn.only_cases.empty() ||
      (outcome != Outcome::Passed && outcome != Outcome::TimedOut))
    return;
  const Seat& seat = attempt.seats.front();
  const auto& times = shard.spec.forecast.times;
  const auto alone = times.find(state.nodes[seat.node].info.inventory.gpus[seat.gpus[0]].model);
  if (alone == times.end()) return;
  const double seconds = to_seconds(attempt.end - attempt.start);
  alone_seconds_ += to_seconds(alone->second);
  seconds_ += seconds;
  gpu_seconds_ += seconds * attempt.turn_share;
}

int Crowding::load() const {
  // Less than either may be the machine's noise.
  constexpr double kLeastSlowdown = 1.25;
  constexpr double kLeastSecondsLost = 0.5;
  // A last neighbour that adds less of a test's speed isn't worth its risk.
  constexpr double kLeastGain = 0.3;
  if (empty() || seconds_ < kLeastSlowdown * alone_seconds_ ||
      seconds_ < alone_seconds_ + kLeastSecondsLost)
    return 0;
  const double throughput = alone_seconds_ / gpu_seconds_;
  return static_cast<int>(kFullLoad / std::max(std::ceil(throughput - kLeastGain), 1.0));
}

std::map<std::string, Crowding> crowding_in(const State& state) {
  std::map<std::string, Crowding> suites;
  for (const Shard& shard : state.shards) {
    for (const Attempt& attempt : shard.attempts) {
      if (!attempt.neighbours.empty()) suites[shard.spec.suite].add(state, attempt);
    }
  }
  return suites;
}

}  // namespace coord
