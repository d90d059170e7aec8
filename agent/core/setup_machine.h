// What comes before a node's first attempt in a run and after its last: the workspace, `setup` and
// `teardown`. It sees no process, file or clock.
#pragma once

#include "common/model/messages.h"

namespace coord {

class SetupMachine {
 public:
  class Shell {
   public:
    virtual ~Shell() = default;

    // The answer is `workspace_found`.
    virtual void find_workspace() = 0;
    // Asks the coordinator for what the copy still lacks.
    virtual void fetch() = 0;
    // The answer is `delivery_stored`.
    virtual void store_delivery(std::string bytes) = 0;

    virtual Result<> prepare_hooks() = 0;
    virtual void start_hook(Hook hook) = 0;
    // Ends all that the hooks have started.
    virtual void clear_hooks(Duration grace) = 0;
    [[nodiscard]] virtual bool hooks_are_busy() const = 0;
    // Of the last hook. Empty if it succeeded.
    [[nodiscard]] virtual std::string hook_failure() const = 0;
    // Gives the run's tests the variables that `setup` has exported.
    virtual Result<> adopt_exports() = 0;
  };

  enum class Phase { Absent, Fetching, SettingUp, Ready, TearingDown, Clearing, Over };

  explicit SetupMachine(Shell& shell) : shell_(shell) {}

  void begin();
  void workspace_found(const Result<bool>& needs_copy, Duration now);
  void receive(const Delivery& delivery, std::string bytes, Duration now);
  void delivery_stored(const Result<bool>& is_complete, Duration now);
  // `teardown` gets a limit if nobody waits for it.
  void end(std::optional<Duration> limit, Duration now);
  // Call it before each wait. Returns when to call it again: now, if the phase has changed.
  std::optional<Duration> advance(Duration now);

  [[nodiscard]] Phase phase() const { return phase_; }
  [[nodiscard]] bool has_copy() const { return has_copy_; }
  // Once it is over: why it never was ready, and why `teardown` failed.
  [[nodiscard]] const std::string& fault() const { return fault_; }
  [[nodiscard]] const std::string& late_fault() const { return late_fault_; }

 private:
  void set_up(Duration now);
  void on_set_up();
  void give_up(std::string fault);

  Shell& shell_;
  Phase phase_ = Phase::Absent;
  bool has_copy_ = false;
  bool awaits_shell_ = false;
  bool is_ending_ = false;
  std::optional<Duration> deadline_;
  std::string fault_;
  std::string late_fault_;
};

}  // namespace coord
