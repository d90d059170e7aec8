#include "coordinator/run/preemption.h"

#include <algorithm>
#include <csignal>

namespace coord {
namespace {

bool tells_of_sigterm(const Message& message) {
  constexpr int kCode = 128 + SIGTERM;
  if (const auto* failing = std::get_if<Failing>(&message)) {
    const std::string& words = failing->first.message;
    return contains(words, ExitStatus{kCode, SIGTERM}.describe()) ||
           contains(words, ExitStatus{kCode}.describe());
  }
  const auto* report = std::get_if<Report>(&message);
  if (report == nullptr || report->report.ending != Ending::Finished) return false;
  const auto was_hit = [](const auto& one) { return one.exit && one.exit->code == kCode; };
  return was_hit(report->report) || std::ranges::any_of(report->report.ranks, was_hit);
}

}  // namespace

void cancel_if_preempted(Coordinator& core, NodeSource& nodes) {
  if (core.state().ended) return;
  if (const std::string preemption = nodes.preemption(); !preemption.empty())
    core.stop(StopCause::Signal, preemption);
}

std::string stop_if_preempted(Coordinator& core, NodeSource& nodes) {
  std::string preemption = core.settled() ? "" : nodes.preemption();
  if (!preemption.empty()) core.stop(StopCause::Deadline, preemption);
  return preemption;
}

bool excuse_if_preempted(Message& message, Coordinator& core, NodeSource& nodes) {
  if (!tells_of_sigterm(message)) return true;
  const std::string preemption = stop_if_preempted(core, nodes);
  if (preemption.empty()) return true;
  auto* report = std::get_if<Report>(&message);
  if (report == nullptr) return false;
  report->report = {.ending = Ending::Lost, .fault = preemption};
  return true;
}

}  // namespace coord
