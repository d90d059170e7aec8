#include "common/os/worker.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "common/os/fd.h"
#include "common/os/process.h"

namespace coord {

struct Worker::Shared {
  std::mutex mutex;
  std::condition_variable wake;
  std::condition_variable finished;
  std::deque<std::function<void()>> jobs;
  std::size_t unfinished = 0;  // Those that wait, and those that run.
  std::size_t threads = 1;
  std::deque<Reply> replies;
  bool closed = false;
  Fd replied{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};

  // Only the first thread waits for work, since each takes a process id that a test may need.
  void serve(bool is_first) {
    std::unique_lock lock(mutex);
    while (true) {
      if (is_first) wake.wait(lock, [&] { return closed || !jobs.empty(); });
      if (closed || jobs.empty()) break;
      std::function<void()> job = std::move(jobs.front());
      jobs.pop_front();
      lock.unlock();
      job();
      job = nullptr;
      lock.lock();
      if (--unfinished == 0) finished.notify_one();
    }
    --threads;
  }

  void answer(Reply reply) {
    {
      const std::lock_guard lock(mutex);
      replies.push_back(std::move(reply));
    }
    eventfd_write(replied.get(), 1);
  }
};

Worker::Worker(std::size_t most_threads)
    : shared_(std::make_shared<Shared>()), most_threads_(most_threads) {
  std::thread([shared = shared_] { shared->serve(true); }).detach();
}

Worker::~Worker() {
  const std::lock_guard lock(shared_->mutex);
  shared_->closed = true;
  shared_->wake.notify_one();
}

void Worker::post(Job job) {
  ++unanswered_;
  post_chore([&shared = *shared_, job = std::move(job)]() mutable {
    Reply reply = job();
    job = nullptr;
    shared.answer(std::move(reply));
  });
}

void Worker::post_chore(std::function<void()> chore) {
  {
    const std::lock_guard lock(shared_->mutex);
    shared_->jobs.push_back(std::move(chore));
    if (++shared_->unfinished > shared_->threads && shared_->threads < most_threads_) add_thread();
  }
  shared_->wake.notify_one();
}

void Worker::add_thread() {
  try {
    std::thread([shared = shared_] { shared->serve(false); }).detach();
    ++shared_->threads;
  } catch (const std::system_error&) {
    // No process id is left, so the job waits for a thread that is there.
  }
}

int Worker::fd() const { return shared_->replied.get(); }

void Worker::deliver() {
  eventfd_t count = 0;
  if (idle() || eventfd_read(fd(), &count) != 0) return;
  // No more than were announced, or the descriptor would stay ready for an idle worker.
  for (; count > 0; --count) {
    std::unique_lock lock(shared_->mutex);
    const Reply reply = std::move(shared_->replies.front());
    shared_->replies.pop_front();
    lock.unlock();
    --unanswered_;
    if (reply) reply();
  }
}

bool Worker::drain(Duration limit) {
  const Duration deadline = monotonic_now() + limit;
  while (!idle() && monotonic_now() < deadline) {
    pollfd replied{.fd = fd(), .events = POLLIN};
    poll(&replied, 1, 20);
    deliver();
  }
  std::unique_lock lock(shared_->mutex);
  return idle() && shared_->finished.wait_for(lock, deadline - monotonic_now(),
                                              [&] { return shared_->unfinished == 0; });
}

}  // namespace coord
