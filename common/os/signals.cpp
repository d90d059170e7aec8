#include "common/os/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/base/check.h"

namespace coord {

Signals::Signals(std::initializer_list<int> signals) {
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number : signals) {
    struct sigaction inherited {};
    sigaction(number, nullptr, &inherited);
    if (number != SIGHUP || inherited.sa_handler != SIG_IGN) sigaddset(&wanted, number);
  }
  sigset_t blocked = wanted;
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  // An inherited SIG_IGN would have the kernel reap children, and lose their exit status.
  signal(SIGCHLD, SIG_DFL);
  fd_ = Fd(signalfd(-1, &wanted, SFD_NONBLOCK | SFD_CLOEXEC));
  COORD_CHECK(static_cast<bool>(fd_), "no signalfd");
}

bool Signals::is_pending(std::initializer_list<int> signals) {
  sigset_t pending;
  sigpending(&pending);
  return std::any_of(signals.begin(), signals.end(),
                     [&](int number) { return sigismember(&pending, number) == 1; });
}

std::optional<int> Signals::next() {
  signalfd_siginfo info{};
  if (read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  return static_cast<int>(info.ssi_signo);
}

}  // namespace coord
