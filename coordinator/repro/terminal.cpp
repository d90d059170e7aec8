#include "coordinator/repro/terminal.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/model/attempt.h"
#include "common/os/files.h"
#include "common/os/signals.h"

namespace coord {
namespace {

// As a subreaper, this process inherits the children of each one that it ends.
void end_descendants() {
  const std::string list = fmt::format("/proc/self/task/{}/children", getpid());
  const Duration start = monotonic_now();
  // One that is stuck in a driver, or is another user's, must not keep the prompt away.
  while (monotonic_now() - start < std::chrono::seconds(10)) {
    while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
    const std::string children = read_file(list, 1 << 20).value_or("");
    if (trim(children).empty()) return;
    const bool is_late = monotonic_now() - start > std::chrono::seconds(2);
    for (const std::string_view word : split(trim(children), ' ')) {
      if (const auto child = parse_number<pid_t>(word)) kill(*child, is_late ? SIGKILL : SIGTERM);
    }
    poll(nullptr, 0, 20);
  }
}

}  // namespace

std::vector<int> free_ports(std::size_t count) {
  constexpr int kFirst = 20000;
  constexpr int kRange = 10000;
  std::vector<int> ports;
  for (int tried = 0; ports.size() < count; ++tried) {
    const int port = kFirst + (getpid() * 16 + tried) % kRange;
    const Fd probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(static_cast<std::uint16_t>(port))};
    if (tried >= kRange ||
        bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
      ports.push_back(port);
    }
  }
  return ports;
}

Result<int> run_on_terminal(const std::string& script, Environment env) {
  const auto folder = TempFolder::create_short();
  COORD_TRY(folder);
  const fs::path file = folder->path() / "repro.sh";
  COORD_TRY(write_file(file, script));
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Signals signals{SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGCHLD};
  const auto child = spawn(
      {.argv = {"/bin/sh", file}, .env = std::move(env), .fds = {{STDIN_FILENO, STDIN_FILENO}}});
  COORD_TRY(child);
  std::optional<int> code;
  while (!code) {
    pollfd ready{.fd = signals.fd(), .events = POLLIN};
    poll(&ready, 1, -1);
    // The terminal has sent SIGINT and SIGQUIT to the script too, and a debugger there goes on.
    while (const auto signal = signals.next()) {
      if (*signal == SIGTERM || *signal == SIGHUP) code = 128 + *signal;
    }
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == *child) code = ExitStatus::from_wait_status(status).code;
    }
  }
  end_descendants();
  return *code;
}

}  // namespace coord
