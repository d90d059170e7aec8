#include "agent/core/setup_machine.h"

namespace coord {

void SetupMachine::begin() {
  phase_ = Phase::Fetching;
  awaits_shell_ = true;
  shell_.find_workspace();
}

void SetupMachine::workspace_found(const Result<bool>& needs_copy, Duration now) {
  awaits_shell_ = false;
  if (is_ending_) return;
  if (!needs_copy) return give_up(needs_copy.error().message);
  has_copy_ = *needs_copy;
  if (!has_copy_) return set_up(now);
  shell_.fetch();
}

void SetupMachine::receive(const Delivery& delivery, std::string bytes, Duration now) {
  if (phase_ != Phase::Fetching || !has_copy_ || awaits_shell_) return;
  if (!delivery.error.empty()) return delivery_stored(fail(Error{delivery.error}), now);
  awaits_shell_ = true;
  shell_.store_delivery(std::move(bytes));
}

void SetupMachine::delivery_stored(const Result<bool>& is_complete, Duration now) {
  awaits_shell_ = false;
  if (is_ending_) return;
  if (!is_complete)
    return give_up("the workspace could not be shipped: " + is_complete.error().message);
  if (*is_complete) return set_up(now);
  shell_.fetch();
}

void SetupMachine::set_up(Duration now) {
  if (const Result<> prepared = shell_.prepare_hooks(); !prepared)
    return give_up(prepared.error().message);
  phase_ = Phase::SettingUp;
  shell_.start_hook(Hook::Setup);
  advance(now);
}

// Even a `setup` that failed is torn down, with what it has exported.
void SetupMachine::on_set_up() {
  const Result<> adopted = shell_.adopt_exports();
  fault_ = shell_.hook_failure();
  if (fault_.empty() && !adopted) fault_ = adopted.error().message;
  is_ending_ |= !fault_.empty();
  phase_ = Phase::Ready;
}

void SetupMachine::give_up(std::string fault) {
  fault_ = std::move(fault);
  phase_ = Phase::Over;
}

void SetupMachine::end(std::optional<Duration> limit, Duration now) {
  is_ending_ = true;
  if (limit && !deadline_) deadline_ = now + *limit;
  if (phase_ == Phase::SettingUp) shell_.clear_hooks(kCancelGrace);
  advance(now);
}

std::optional<Duration> SetupMachine::advance(Duration now) {
  const Phase before = phase_;
  if (is_ending_ && phase_ <= Phase::Fetching && !awaits_shell_) phase_ = Phase::Over;
  if (phase_ == Phase::SettingUp && !shell_.hooks_are_busy()) on_set_up();
  if (phase_ == Phase::Ready && is_ending_) {
    phase_ = Phase::TearingDown;
    shell_.start_hook(Hook::Teardown);
  }
  if (phase_ == Phase::TearingDown &&
      (!shell_.hooks_are_busy() || (deadline_ && now >= *deadline_))) {
    phase_ = Phase::Clearing;
    late_fault_ = shell_.hook_failure();
    shell_.clear_hooks(kCancelGrace);
  }
  if (phase_ == Phase::Clearing && !shell_.hooks_are_busy()) phase_ = Phase::Over;
  if (phase_ != before) return now;
  return phase_ == Phase::TearingDown ? deadline_ : std::nullopt;
}

}  // namespace coord
