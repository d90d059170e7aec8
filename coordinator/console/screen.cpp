#include "coordinator/console/screen.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "common/os/fd.h"

namespace coord {
namespace {

// From the second column: in the very corner, tmux would scroll the view into its history instead.
constexpr std::string_view kEraseBelow = "\r \x1b[J\r";

// The handler of a signal can't be given any state but this.
std::atomic<int> fd_with_view = -1;
std::atomic<bool> is_suspending = false;

// In the background, the cursor is the shell's. A terminal that doesn't control us has no such
// thing.
bool is_in_foreground(int fd) {
  const pid_t owner = tcgetpgrp(fd);
  return owner <= 0 || owner == getpgrp();
}

// At once and not by way of the event loop, since the shell may be about to print its prompt.
void erase_and_suspend(int number) {
  const int saved_errno = errno;
  is_suspending = true;
  if (const int fd = fd_with_view.exchange(-1); fd >= 0 && is_in_foreground(fd)) [[maybe_unused]]
    const ssize_t written = write(fd, kEraseBelow.data(), kEraseBelow.size());
  struct sigaction usual {};
  struct sigaction ours {};
  sigaction(number, &usual, &ours);
  raise(number);
  sigaction(number, &ours, nullptr);
  is_suspending = false;
  errno = saved_errno;
}

}  // namespace

ScreenSize screen_size(int fd) {
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {};
  return {size.ws_col, size.ws_row};
}

bool has_live_screen(int fd) {
  const auto value_of = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value != nullptr ? value : "");
  };
  const std::string_view ci = value_of("CI");
  return isatty(fd) != 0 && !value_of("TERM").empty() && value_of("TERM") != "dumb" &&
         (ci.empty() || ci == "false" || ci == "0") && value_of("JENKINS_URL").empty();
}

Screen::Screen(int fd, bool is_live) : fd_(fd) {
  struct sigaction action {};
  if (!is_live || sigaction(SIGTSTP, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) return;
  action.sa_handler = erase_and_suspend;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  sigaction(SIGTSTP, &action, nullptr);
}

void Screen::write(std::string_view text) { write(text, view_); }

void Screen::write(std::string_view text, Strings view) {
  const bool was_drawn = fd_with_view == fd_;
  if (text.empty() && was_drawn && view == view_) return;
  view_ = std::move(view);
  const bool may_draw = (was_drawn || !view_.empty()) && !is_suspending && is_in_foreground(fd_);
  std::string bytes;
  if (may_draw && was_drawn && (!text.empty() || view_.empty())) bytes += kEraseBelow;
  bytes += text;
  if (may_draw && !view_.empty()) {
    // The screen may have shrunk since the view was made, so wrapping is off while it is drawn.
    const std::size_t count = std::min(view_.size(), screen_size(fd_).rows - 1);
    bytes += "\x1b[?7l\r\x1b[K";
    for (std::size_t i = 0; i < count; ++i) bytes += fmt::format("\r\n\x1b[2K{}", view_[i]);
    bytes += count > 0 ? fmt::format("\x1b[J\x1b[{}A\r\x1b[?7h", count) : "\x1b[?7h";
    fd_with_view = fd_;
  } else if (was_drawn) {
    fd_with_view = -1;
  }
  // Nobody is left to tell if the reader has gone.
  (void)write_all(fd_, bytes);
}

}  // namespace coord
