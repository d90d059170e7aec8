// The real SessionMachine and SetupMachine with the real Link, on a pretend cable.
#pragma once

#include "tests/sim/pretend_attempt.h"

namespace coord::sim {

class PretendSession final : private SessionMachine::Shell,
                             private SetupMachine::Shell,
                             private NodeCondition {
 public:
  PretendSession(World& world, int node, const NodeInfo& info, const std::string& agent,
                 PretendLeases& leases);

  // One round of the agent's loop. Returns when to call it again.
  Duration advance();
  // Once it is over.
  [[nodiscard]] std::optional<SessionEnd> end() const { return end_; }

 private:
  void send(const Message& message, std::string_view bytes) override;
  void answer_at_once() override { link_.answer_at_once(); }
  AttemptMachine& open_attempt(Assignment assignment, std::string input) override;
  void close_attempt(AttemptId attempt) override { attempts_.erase(attempt); }
  void on_welcome(const Welcome& run) override { link_.set_timeout(run.node_timeout); }
  void on_joined() override {}
  void on_end(SessionEnd /*how*/, const std::string& /*reason*/) override {}

  // The node shares the workspace, and the hooks only take time.
  void find_workspace() override { setup_.workspace_found(false, world_.now); }
  void fetch() override { world_.complain("a shared workspace is fetched"); }
  void store_delivery(std::string /*bytes*/) override { fetch(); }
  Result<> prepare_hooks() override { return {}; }
  void start_hook(Hook /*hook*/) override { hook_ends_at_ = world_.now + world_.dice.up_to(100ms); }
  void clear_hooks(Duration /*grace*/) override { hook_ends_at_ = {}; }
  [[nodiscard]] bool hooks_are_busy() const override { return world_.now < hook_ends_at_; }
  [[nodiscard]] std::string hook_failure() const override { return ""; }
  Result<> adopt_exports() override { return {}; }

  [[nodiscard]] std::string shortage() const override { return shortage_; }
  std::string look_for_shortage() override;
  std::string note_lack_of_pids() override { return shortage_ = "no process ids are left"; }
  [[nodiscard]] bool has_stop_signal() const override { return false; }

  void take_input();

  World& world_;
  int node_;
  PretendLeases& leases_;
  Link link_;
  SetupMachine setup_{*this};
  SessionMachine machine_;
  std::map<AttemptId, PretendAttempt> attempts_;
  Duration hook_ends_at_{};
  std::string shortage_;
  std::optional<SessionEnd> end_;
};

}  // namespace coord::sim
