#include "common/os/interruption.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "common/os/signals.h"

namespace coord::interruption {
namespace {

[[noreturn]] void exit_after(Duration time, int exit_code) {
  std::this_thread::sleep_for(time);
  constexpr std::string_view kLastWords =
      "coord: could not stop in time, perhaps because a disk doesn't answer. The journal may lack "
      "the last results, failures too; `coord report` shows what it has\n";
  pollfd errors{.fd = STDERR_FILENO, .events = POLLOUT};
  // From a thread of its own, since the log may be on that same disk.
  std::thread([&] {
    if (poll(&errors, 1, 0) == 1) (void)write_all(STDERR_FILENO, kLastWords);
  }).detach();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  _exit(exit_code);
}

// The new thread takes no signal, whatever the caller blocks later.
template <class Work>
void start_thread(Work work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread(std::move(work)).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

int fd() {
  static const int watched = [] {
    static const Signals signals{SIGINT, SIGTERM, SIGHUP};
    start_thread([] {
      pollfd arrival{.fd = signals.fd(), .events = POLLIN};
      while (signal() == 0) poll(&arrival, 1, -1);
      exit_after(kLimit, 128 + signal());
    });
    return signals.fd();
  }();
  return watched;
}

void watch() { fd(); }

int signal() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (Signals::is_pending({number})) return number;
  }
  return 0;
}

void exit_within(Duration time, int exit_code) {
  start_thread([=] { exit_after(time, exit_code); });
}

}  // namespace coord::interruption
