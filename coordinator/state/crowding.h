// Works out how much of a GPU's time tests use, by comparing their durations beside neighbours with
// their durations alone.
#pragma once
#include "coordinator/state/state.h"

namespace coord {

class Crowding {
 public:
  // Passes over an attempt that had no neighbours, or whose time alone is unknown.
  void add(const State& state, const Attempt& attempt);

  [[nodiscard]] bool empty() const { return alone_seconds_ == 0; }
  // As in Footprint: so many of these tests fill a GPU. 0 if neighbours have not slowed them.
  [[nodiscard]] int load() const;

 private:
  double alone_seconds_ = 0;
  double seconds_ = 0;
  double gpu_seconds_ = 0;  // Their even parts of the GPUs' time.
};

// For each suite.
std::map<std::string, Crowding> crowding_in(const State& state);

}  // namespace coord
