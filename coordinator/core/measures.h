// What metrics mean for attempts, shards and the run.
#pragma once

#include "coordinator/core/state.h"

namespace coord {

// Each takes the judgement that everything but the metrics gave.
inline Judgement weigh_readings(const State& /*state*/, const Attempt& /*attempt*/,
                                Judgement judgement) {
  return judgement;
}
inline Judgement weigh_measures(const State& /*state*/, const Shard& /*shard*/, Judgement verdict) {
  return verdict;
}
// When every shard has its verdict.
inline std::vector<Problem> check_measures(const State& /*state*/) { return {}; }

}  // namespace coord
