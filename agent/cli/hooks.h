#pragma once

#include "agent/process/capped_log.h"
#include "agent/process/keepers.h"
#include "agent/process/site.h"
#include "common/base/masking.h"
#include "common/model/joining.h"
#include "common/os/poller.h"

namespace coord {

// Runs `setup` and `teardown` under one keeper, so that what the first starts lives until the
// second has ended, and no longer.
class Hooks {
 public:
  using Print = std::function<void(const HookOutput&, std::string_view bytes)>;

  Hooks(Keepers& keepers, Print print) : keepers_(keepers), print_(std::move(print)) {}

  Result<> prepare(const fs::path& scratch, const Welcome& run);
  void start(Hook hook, const Command& command, Environment env);
  // Ends every process.
  void clear(Duration grace);
  void watch(Poller& poller);

  [[nodiscard]] bool is_busy() const { return is_running_ || is_clearing_; }
  // Of the last hook. Empty if it succeeded.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  // What `setup` has appended to $COORD_ENV.
  [[nodiscard]] Result<Environment> exports() const;

 private:
  [[nodiscard]] fs::path exports_file() const { return folder_.path() / "env"; }
  void read_keeper();
  bool read_output();
  void end_hook(std::string failure);

  Keepers& keepers_;
  Print print_;
  TempFolder folder_;
  Site site_;
  Fd fifo_;
  std::string buffer_;
  std::unique_ptr<Keeper> keeper_;
  Hook hook_ = Hook::Setup;
  Strings masked_;
  MaskedStream mask_;
  std::optional<CappedLog> log_;
  bool is_running_ = false;
  bool is_clearing_ = false;
  std::string failure_;
};

}  // namespace coord
