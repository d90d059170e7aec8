#pragma once

#include <deque>
#include <optional>

#include "common/base/lines.h"
#include "common/model/attempt.h"
#include "common/os/fd.h"
#include "common/os/poller.h"
#include "common/os/process.h"

namespace coord {

// A running ssh, srun, salloc or kubectl. It has a session of its own, so that Ctrl-C reaches only
// coord and no prompt finds a terminal. Its input closes however coord ends.
class Client {
 public:
  static Result<Client> start(const Strings& argv, const Environment& env);

  // These don't block.
  Fd input;
  Fd output;

  void watch(Poller& poller) const;
  // The lines that are new on its standard output, or on its standard error.
  Strings read_output();
  Strings read_errors();
  // Its last lines on standard error, or else how it ended.
  [[nodiscard]] std::string last_words() const;

  bool has_ended();
  bool has_succeeded() { return has_ended() && status_.value_or(ExitStatus{}).code == 0; }
  // Signals it and what it has started, such as a ProxyCommand.
  void signal(int number);

 private:
  static constexpr std::size_t kMaxLineBytes = 4096;

  std::string program_;
  pid_t pid_ = 0;
  std::optional<ExitStatus> status_;
  Fd errors_;
  LineSplitter output_lines_{kMaxLineBytes};
  LineSplitter error_lines_{kMaxLineBytes};
  std::deque<std::string> last_lines_;
};

}  // namespace coord
