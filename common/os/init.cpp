#include "common/os/process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace coord {
namespace {

[[noreturn]] void serve_as_init(pid_t program, const sigset_t& signals) {
  while (true) {
    siginfo_t info{};
    const int number = sigwaitinfo(&signals, &info);
    // What the kernel sends for a terminal has reached the whole process group already.
    if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL) kill(program, number);
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (child == program) _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
  }
}

}  // namespace

void act_as_init_if_first() {
  if (getpid() != 1) return;
  sigset_t signals;
  sigset_t before;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM}) sigaddset(&signals, number);
  signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &signals, &before);
  if (const pid_t program = fork(); program > 0) serve_as_init(program, signals);
  sigprocmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace coord
