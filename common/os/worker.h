// A thread for work that may block, so that a heartbeat never waits for it. A job touches only its
// own data, and returns what the owner's thread should then do.
#pragma once

#include <functional>
#include <memory>

#include "common/base/duration.h"

namespace coord {

class Worker {
 public:
  using Reply = std::function<void()>;
  using Job = std::function<Reply()>;

  // With one thread, jobs run in order. With more, a job that finds all of them busy gets its own,
  // or waits its turn if the system has none to give.
  explicit Worker(std::size_t most_threads = 1);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  // Drops the jobs that have not begun, and doesn't wait for one that is stuck.
  ~Worker();

  void post(Job job);
  // For work that nobody waits for, so that its end wakes no one. Only `drain` knows of it.
  void post_chore(std::function<void()> chore);

  // Readable while replies wait for `deliver`.
  [[nodiscard]] int fd() const;
  void deliver();
  // Delivers until every job and chore is done. False if the limit came first.
  bool drain(Duration limit);
  [[nodiscard]] bool idle() const { return unanswered_ == 0; }

 private:
  struct Shared;

  // With the mutex held.
  void add_thread();

  std::shared_ptr<Shared> shared_;
  std::size_t most_threads_;
  std::size_t unanswered_ = 0;
};

}  // namespace coord
