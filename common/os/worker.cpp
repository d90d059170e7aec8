#include "common/os/worker.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "common/os/fd.h"
#include "common/os/process.h"

namespace coord {

struct Worker::Shared {
  std::mutex mutex;
  std::condition_variable wake;
  std::deque<Job> jobs;
  std::vector<Reply> replies;
  bool closed = false;
  Fd replied{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};

  void serve() {
    std::unique_lock lock(mutex);
    while (true) {
      wake.wait(lock, [&] { return closed || !jobs.empty(); });
      if (closed) return;
      Job job = std::move(jobs.front());
      jobs.pop_front();
      lock.unlock();
      Reply reply = job();
      job = nullptr;
      lock.lock();
      replies.push_back(std::move(reply));
      // A thread that is woken while the lock is held would only go back to sleep.
      lock.unlock();
      eventfd_write(replied.get(), 1);
      lock.lock();
    }
  }
};

Worker::Worker() : shared_(std::make_shared<Shared>()) {
  std::thread([shared = shared_] { shared->serve(); }).detach();
}

Worker::~Worker() {
  const std::lock_guard lock(shared_->mutex);
  shared_->closed = true;
  shared_->wake.notify_one();
}

void Worker::post(Job job) {
  ++unanswered_;
  {
    const std::lock_guard lock(shared_->mutex);
    shared_->jobs.push_back(std::move(job));
  }
  shared_->wake.notify_one();
}

int Worker::fd() const { return shared_->replied.get(); }

void Worker::deliver() {
  eventfd_t count = 0;
  if (eventfd_read(fd(), &count) != 0) return;
  std::vector<Reply> replies;
  {
    const std::lock_guard lock(shared_->mutex);
    replies.swap(shared_->replies);
  }
  for (const Reply& reply : replies) {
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
  return idle();
}

}  // namespace coord
