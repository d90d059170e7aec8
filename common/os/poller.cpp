#include "common/os/poller.h"

namespace coord {

void Poller::watch(int fd, std::function<void()> on_ready, short events) {
  fds_.push_back({.fd = fd, .events = events});
  on_ready_.push_back(std::move(on_ready));
}

void Poller::wait() {
  const auto limit = std::chrono::ceil<std::chrono::milliseconds>(std::max(limit_, Duration{}));
  if (poll(fds_.data(), fds_.size(), static_cast<int>(limit.count())) <= 0) return;
  for (std::size_t i = 0; i < fds_.size(); ++i) {
    if (fds_[i].revents != 0 && on_ready_[i]) on_ready_[i]();
  }
}

}  // namespace coord
