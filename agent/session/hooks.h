// Runs `setup` and `teardown` under one keeper, so that what the first starts lives until the
// second has ended, and no longer. The log of each stays open for as long.
#pragma once

#include "agent/process/attempt_context.h"
#include "agent/process/capped_log.h"
#include "agent/process/keepers.h"
#include "common/base/masking.h"
#include "common/model/messages.h"
#include "common/os/poller.h"

namespace coord {

class Hooks {
 public:
  using Send = std::function<void(const Message&, std::string_view bytes)>;

  // `other_child` gives the agent's child that is no keeper, and no stray either.
  Hooks(Keepers& keepers, Send send, std::function<pid_t()> other_child)
      : keepers_(keepers), send_(std::move(send)), other_child_(std::move(other_child)) {}

  Result<> prepare(const fs::path& scratch, const Welcome& run);
  void start(Hook hook, const Command& command, Environment env);
  // Ends every process, and then the logs.
  void clear(Duration grace);
  void watch(Poller& poller);

  [[nodiscard]] bool is_busy() const { return running_ || is_clearing_; }
  // Of the last hook. Empty if it succeeded.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  // What `setup` has appended to $COORD_ENV.
  [[nodiscard]] Result<Environment> exports() const;

 private:
  struct Log {
    Fd fifo;
    CappedLog capped;
    MaskedStream mask;
  };

  [[nodiscard]] fs::path exports_file() const { return folder_.path() / "env"; }
  Result<> open_log(Hook hook);
  bool read_output(Log& log);
  void drain_logs();
  void close_logs();
  void read_keeper();
  void lose_keeper();
  void end_hook(const std::string& failure);

  Keepers& keepers_;
  Send send_;
  std::function<pid_t()> other_child_;
  TempFolder folder_;
  AttemptContext context_;
  std::string buffer_;
  std::unique_ptr<Keeper> keeper_;
  Masker masker_;
  std::map<Hook, Log> logs_;
  std::optional<Hook> running_;
  bool is_clearing_ = false;
  std::string failure_;
};

}  // namespace coord
