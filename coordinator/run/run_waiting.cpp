// --wait, which counts the time in which nothing runs, for a reason outside the run.
#include <algorithm>

#include "coordinator/run/run_loop.h"

namespace coord {
namespace {

constexpr Duration kSilentWait = std::chrono::seconds(1);

}  // namespace

void RunLoop::watch_progress() {
  if (!agents_started_) return;
  const Roster roster = gave_up_on_nodes_ ? Roster::Final : nodes_->roster(state());
  core_.set_roster(roster);
  // Progress is an attempt that ends: one that was only assigned may find its GPUs taken.
  const bool works = core_.is_working();
  if (core_.settled() || router_.take_joined()) note_progress();
  progressed_ = std::max(progressed_, router_.last_preparation());
  const Duration waited = now_ - progressed_;
  if (works || waited < std::min(kSilentWait, settings_.wait / 2) ||
      (waiting_told_ && waited < settings_.wait))
    return;

  const std::optional<std::string> obstacle =
      roster != Roster::Gathering ? core_.obstacle()
                                  : nodes_->progress(state()) + router_.preparations();
  if (!obstacle) return note_progress();
  if (!std::exchange(waiting_told_, true)) {
    console_.say(fmt::format("Waiting up to {}: {}\n", format_duration(settings_.wait),
                             one_line(*obstacle)));
  } else if (!router_.preparations().empty()) {
    router_.hub().give_up_preparing(fmt::format(
        "it was not ready after the --wait of {} without output", format_duration(settings_.wait)));
  } else if (roster == Roster::Gathering) {
    core_.stop(StopCause::Trouble, fmt::format("only {} within the --wait of {}", *obstacle,
                                               format_duration(settings_.wait)));
  } else {
    gave_up_on_nodes_ |= roster == Roster::Open;
    core_.give_up_waiting(settings_.wait);
  }
}

void RunLoop::note_progress() {
  progressed_ = now_;
  waiting_told_ = false;
}

}  // namespace coord
