// Turns signals into input. Make it before any thread, so that all threads block them.
#pragma once

#include <initializer_list>
#include <optional>

#include "common/os/fd.h"

namespace coord {

class Signals {
 public:
  // Also blocks SIGPIPE and SIGXFSZ, so that a write fails instead. A SIGHUP that was ignored at
  // the start, as under nohup, stays so.
  explicit Signals(std::initializer_list<int> signals);

  [[nodiscard]] int fd() const { return fd_.get(); }
  std::optional<int> next();
  // Whether one of these waits for `next`.
  [[nodiscard]] static bool is_pending(std::initializer_list<int> signals);

 private:
  Fd fd_;
};

}  // namespace coord
