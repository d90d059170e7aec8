// --wait, which counts the time in which nothing runs, for a reason outside the run.
#pragma once

#include <algorithm>
#include <utility>

#include "common/base/duration.h"

namespace coord {

class WaitLimit {
 public:
  WaitLimit(Duration limit, Duration now) : limit_(limit), progressed_(now) {}

  [[nodiscard]] Duration limit() const { return limit_; }
  void set_limit(Duration limit) { limit_ = limit; }
  // Restarts the count. The console will announce the next wait.
  void note_progress(Duration now) {
    progressed_ = now;
    is_told_ = false;
  }
  // The count starts anew, within the same wait.
  void note_activity(Duration time) { progressed_ = std::max(progressed_, time); }

  // It is time to announce the wait or, if it has been announced, to give up.
  [[nodiscard]] bool is_due(Duration now) const {
    constexpr Duration kSilentWait = std::chrono::seconds(1);
    return now - progressed_ >= (is_told_ ? limit_ : std::min(kSilentWait, limit_ / 2));
  }
  // True once for each wait.
  bool should_tell() { return !std::exchange(is_told_, true); }

 private:
  Duration limit_;
  Duration progressed_;
  bool is_told_ = false;
};

}  // namespace coord
