// Times the running cases for `case_timeout`. It counts from the look at which it first sees a
// case, so it is never early.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "common/base/duration.h"
#include "common/base/text.h"

namespace coord {

using RunningCase = std::pair<int, std::string>;  // A rank, and an id.

class CaseTimer {
 public:
  explicit CaseTimer(Duration limit) : limit_(limit) {}

  [[nodiscard]] Duration next_look() const { return next_look_; }

  // Returns the ids of those that have taken too long.
  Strings look(const std::vector<RunningCase>& running, Duration now) {
    using namespace std::chrono_literals;
    next_look_ = now + std::clamp<Duration>(limit_ / 10, 10ms, 1s);
    auto earlier = std::exchange(seen_at_, {});
    Strings overdue;
    for (const RunningCase& one : running) {
      const Duration since = seen_at_[one] = earlier.try_emplace(one, now).first->second;
      if (now - since >= limit_ && !contains(overdue, one.second)) overdue.push_back(one.second);
    }
    return overdue;
  }

 private:
  Duration limit_;
  Duration next_look_{};
  std::map<RunningCase, Duration> seen_at_;
};

}  // namespace coord
