// Runs an attempt's stages under one of the agent's keepers. The other executors build on it, and
// differ in where their keeper comes from.
#pragma once

#include "agent/attempt/session_host.h"

namespace coord {

class KeeperExecutor : public Executor {
 public:
  KeeperExecutor(SessionHost& host, std::shared_ptr<LocalAttempt> local, AttemptMachine& machine)
      : host_(host), local_(std::move(local)), machine_(machine) {}

  void open() override { machine_.opened({}); }
  void warm_up() override { machine_.warmed_up(monotonic_now()); }
  void stop_waiting() override { is_stopped_ = true; }
  void run(const RunStage& order) override;
  void clear(Duration grace) override;
  void drop() override;
  void close() override { host_.gpu_leases.clear_keeper(attempt()); }
  [[nodiscard]] bool is_closed() const override { return true; }
  Strings take_warnings() override { return {}; }

  // Before each wait, call `follow_start`, then the machine's `advance`, then `watch`.
  virtual void follow_start(Poller& /*poller*/) {}
  virtual void watch(Poller& poller);
  [[nodiscard]] pid_t keeper_pid() const { return keeper_ ? keeper_->pid : 0; }

 protected:
  virtual Result<std::unique_ptr<Keeper>> hire_keeper() { return host_.keepers.take(); }
  // Called when the keeper's tree is empty.
  virtual void release_keeper();
  // Called when the keeper's channel has closed.
  virtual void lose_keeper(bool lapsed);

  void use_keeper(std::unique_ptr<Keeper> keeper);
  // A keeper holds copies of these, so that they outlast a killed agent until the tree is gone.
  [[nodiscard]] std::vector<int> leases() const;
  [[nodiscard]] AttemptId attempt() const { return local_->context().assignment.attempt; }

  SessionHost& host_;
  std::shared_ptr<LocalAttempt> local_;
  AttemptMachine& machine_;
  std::unique_ptr<Keeper> keeper_;
  bool is_stopped_ = false;

 private:
  void read_keeper();
  void on_exit(const keeping::Exited& exited);
  void on_empty_tree();

  std::optional<Stage> stage_;  // The latest to begin.
  bool has_tree_ = false;       // The keeper has run something since it last cleared.
  Duration renewed_until_{};
  bool lapsed_ = false;
};

}  // namespace coord
