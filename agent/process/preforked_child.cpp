#include "agent/process/preforked_child.h"

#include <sys/socket.h>

#include <csignal>

#include "common/base/json_fields.h"

namespace coord::keeping {

void PreforkedChild::take_on(const Launch& launch) {
  role_ = launch;
  // If it has died, its exit will show that.
  (void)write_all(line_.get(), to_json_text(launch) + "\n");
}

std::optional<Launch> PreforkedChild::declined() const {
  char answer = 0;
  return recv(line_.get(), &answer, 1, MSG_DONTWAIT) == 1 ? std::nullopt : role_;
}

void PreforkedChild::send_away() const {
  kill(pid_, SIGKILL);
  wait_for(pid_);
}

}  // namespace coord::keeping
