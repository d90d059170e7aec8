// A keeper's child that waits to become the test. coord_preload.py is the other side.
#pragma once

#include <optional>

#include "agent/process/launch.h"

namespace coord::keeping {

class PreforkedChild {
 public:
  PreforkedChild(pid_t pid, Fd line) : pid_(pid), line_(std::move(line)) {}

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool is_waiting() const { return !role_; }
  void take_on(const Launch& launch);
  // After the child's exit: the launch that it was given, if it never began to run it.
  [[nodiscard]] std::optional<Launch> declined() const;
  // Kills and reaps a child that is still waiting, so that it doesn't count as a leftover.
  void send_away() const;

 private:
  pid_t pid_;
  Fd line_;
  std::optional<Launch> role_;
};

}  // namespace coord::keeping
