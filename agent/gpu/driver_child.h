// Asks the GPU driver questions through a child process, which may hang or crash.
#pragma once

#include <sys/types.h>

#include "agent/gpu/questions.h"
#include "common/os/fd.h"
#include "common/os/poller.h"

namespace coord {

// $COORD_NVML_TIMEOUT, if it is set.
Result<std::optional<Duration>> nvml_timeout_setting();

// The process that calls the GPUs' library, as the agent sees it. It is started when needed, and
// replaced after it has hung or crashed.
class DriverChild {
 public:
  using OnAnswer = std::function<void(DriverAnswer)>;

  DriverChild();
  DriverChild(const DriverChild&) = delete;
  DriverChild& operator=(const DriverChild&) = delete;
  ~DriverChild() { drop(); }

  // One at a time. Never blocks; the answer always comes, from the poller.
  void ask(DriverQuestion question, OnAnswer on_answer);
  void watch(Poller& poller);
  // Blocks.
  DriverAnswer wait_for_answer(DriverQuestion question);

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Kills the child without waiting for it, since it may be stuck in the driver.
  void drop();

 private:
  Result<> start();
  void send_next();
  void set_timer(Duration time);
  void on_input();
  void on_timer();
  void on_death(const std::string& how);
  void give_up(const std::string& why);
  void deliver(DriverAnswer answer);
  [[nodiscard]] const char* library() const;

  pid_t pid_ = 0;
  Fd socket_;
  Fd timer_;
  std::string buffer_;
  std::string received_;
  bool ready_ = false;  // The library has started in this child.
  std::string vendor_;  // Once one has answered, every later child opens the same.
  Duration limit_{};
  Duration sent_at_{};

  DriverQuestion question_;
  OnAnswer on_answer_;
  bool died_once_ = false;

  // After the library failed to start, that stays the answer for a while.
  DriverAnswer failure_;
  Duration next_start_{};
};

}  // namespace coord
