// The few seconds that a run has left after a signal, or after the grace that follows --deadline.
#pragma once

#include "coordinator/core/coordinator.h"

namespace coord {

class Hurry {
 public:
  // Stops the core, or hurries its attempts, when the time has come.
  void begin_if_due(Coordinator& core, Duration now);

  [[nodiscard]] int signal() const { return signal_; }
  [[nodiscard]] bool has_begun() const { return since_.has_value(); }
  // The agents that have not reported by now are given up.
  [[nodiscard]] bool reports_are_overdue(Duration now) const;
  // How long a step of the ending may take.
  [[nodiscard]] Duration patience(Duration usual, Duration now) const;

 private:
  std::optional<Duration> since_;
  int signal_ = 0;
};

}  // namespace coord
