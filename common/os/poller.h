// One wait of an event loop: gather what to watch, then `wait`.
#pragma once

#include <poll.h>

#include <functional>
#include <vector>

#include "common/base/duration.h"

namespace coord {

class Poller {
 public:
  void watch(int fd, std::function<void()> on_ready = nullptr, short events = POLLIN);
  // Ends the wait within `time`.
  void wake_in(Duration time) { limit_ = std::min(limit_, time); }
  // Calls `on_ready` of each descriptor that is ready or closed.
  void wait();

 private:
  std::vector<pollfd> fds_;
  std::vector<std::function<void()>> on_ready_;
  Duration limit_ = std::chrono::hours(1);
};

}  // namespace coord
