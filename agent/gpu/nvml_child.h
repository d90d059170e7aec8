#pragma once

#include <sys/types.h>

#include "agent/gpu/questions.h"
#include "common/os/fd.h"
#include "common/os/poller.h"

namespace coord {

// $COORD_NVML_TIMEOUT, if it is set.
Result<std::optional<Duration>> nvml_timeout_setting();

// The process that calls NVML, as the agent sees it. It is started when needed, and replaced after
// it has hung or crashed.
class NvmlChild {
 public:
  using OnAnswer = std::function<void(NvmlAnswer)>;

  NvmlChild();
  NvmlChild(const NvmlChild&) = delete;
  NvmlChild& operator=(const NvmlChild&) = delete;
  ~NvmlChild() { drop(); }

  // One at a time. Never blocks; the answer always comes, from the poller.
  void ask(NvmlQuestion question, OnAnswer on_answer);
  void watch(Poller& poller);
  // Blocks.
  NvmlAnswer wait_for_answer(NvmlQuestion question);

  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  Result<> start();
  void send_next();
  void set_timer(Duration time);
  void on_input();
  void on_timer();
  void on_death(const std::string& how);
  void give_up(const std::string& why);
  void deliver(NvmlAnswer answer);
  void drop();

  pid_t pid_ = 0;
  Fd socket_;
  Fd timer_;
  std::string buffer_;
  std::string received_;
  bool ready_ = false;  // NVML has started in this child.
  Duration limit_{};
  Duration sent_at_{};

  NvmlQuestion question_;
  OnAnswer on_answer_;
  bool died_once_ = false;

  // After NVML failed to start, that stays the answer for a while.
  NvmlAnswer failure_;
  Duration next_start_{};
};

}  // namespace coord
