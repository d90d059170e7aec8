#include "agent/process/keepers.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "agent/process/tree.h"

namespace coord {

Keepers::~Keepers() {
  std::vector<pid_t> leaving;
  leaving.reserve(idle_.size());
  for (const auto& keeper : idle_) leaving.push_back(keeper->pid);
  idle_.clear();
  for (const pid_t keeper : leaving) wait_for(keeper);
}

Result<std::unique_ptr<Keeper>> Keepers::take() {
  if (!idle_.empty()) {
    std::unique_ptr<Keeper> keeper = std::move(idle_.back());
    idle_.pop_back();
    return keeper;
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail("can't start a keeper: {}", system_error_text());
  }
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  const auto pid = spawn({.argv = {program_folder() / "coord-keeper"},
                          .cwd = "/",
                          .fds = {{keeping::kChannelFd, theirs.get()}},
                          .new_session = true});
  COORD_TRY(pid);
  alive_.insert(*pid);
  return std::make_unique<Keeper>(Keeper{*pid, keeping::Channel(std::move(ours))});
}

void Keepers::give_back(std::unique_ptr<Keeper> keeper) {
  if (alive_.contains(keeper->pid) && !keeper->is_in_place) idle_.push_back(std::move(keeper));
}

void Keepers::destroy(std::unique_ptr<Keeper> keeper, pid_t other_child) {
  alive_.erase(keeper->pid);
  std::set<pid_t> spared = alive_;
  spared.insert(other_child);
  kill_strays(spared);
}

void Keepers::dismiss(pid_t adopted) {
  // Only a child's id is sure to be still its own.
  if (alive_.erase(adopted) > 0 && waitpid(adopted, nullptr, WNOHANG) == 0) kill(adopted, SIGKILL);
}

void Keepers::reap() {
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    if (WIFSTOPPED(status)) {
      // A stopped keeper would neither tell of its test's exit nor end its tree.
      if (alive_.contains(child)) kill(child, SIGCONT);
      continue;
    }
    alive_.erase(child);
    std::erase_if(idle_, [&](const auto& keeper) { return keeper->pid == child; });
  }
}

}  // namespace coord
