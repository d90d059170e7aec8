#include "coordinator/run/hurry.h"

#include <algorithm>
#include <csignal>

#include "common/os/interruption.h"

namespace coord {
namespace {

constexpr Duration kReportsDue = std::chrono::milliseconds(3800);
constexpr Duration kExitDue = std::chrono::milliseconds(4600);

}  // namespace

void Hurry::begin_if_due(Coordinator& core, Duration now) {
  const State& state = core.state();
  if (signal_ == 0 && (signal_ = interruption::signal()) != 0 && !state.ended) {
    core.stop(StopCause::Signal,
              signal_ == SIGINT ? "interrupted (SIGINT)" : "terminated by a signal");
  }
  const std::optional<Duration> deadline = state.run.options.deadline;
  const bool is_overdue = deadline && now >= state.resumed_at + *deadline + kGrace;
  if (since_ || (signal_ == 0 && !is_overdue)) return;
  since_ = now;
  if (signal_ == 0) core.hurry();
}

bool Hurry::reports_are_overdue(Duration now) const {
  return since_ && now > *since_ + kReportsDue;
}

Duration Hurry::patience(Duration usual, Duration now) const {
  return since_ ? std::min(usual, *since_ + kExitDue - now) : usual;
}

}  // namespace coord
