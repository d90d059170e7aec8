// The machines of a session and of one attempt, in a shell that writes down what it is asked to do.
// A test gives the answers to the slow steps itself.
#pragma once

#include <utility>

#include "agent/core/session_machine.h"
#include "tests/unit/agent/fake_lease_store.h"

namespace coord {

struct FakeAgent : SessionMachine::Shell, SetupMachine::Shell, NodeCondition, Harness, Executor {
  // What has been asked for or sent since the last call.
  std::string asked() { return join(std::exchange(log, {}), ", "); }

  void send(const Message& message, std::string_view /*bytes*/) override {
    log.push_back(
        std::visit([](const auto& one) { return "send " + std::string(one.kType); }, message));
    last_sent = message;
  }
  void answer_at_once() override {}
  AttemptMachine& open_attempt(Assignment given, std::string /*input*/) override {
    assignment = std::move(given);
    const auto tell = [this](const Message& message) { session.send(message); };
    return attempt.emplace(AttemptMachine::Parts{assignment, tell, *this, leases, *this, *this},
                           "s", now);
  }
  void close_attempt(AttemptId /*id*/) override { attempt.reset(); }
  void on_welcome(const Welcome& /*run*/) override {}
  void on_joined() override {}
  void on_end(SessionEnd /*how*/, const std::string& /*reason*/) override {}

  void find_workspace() override { log.emplace_back("find workspace"); }
  void fetch() override { log.emplace_back("fetch"); }
  void store_delivery(std::string bytes) override { log.push_back("store " + bytes); }
  Result<> prepare_hooks() override { return {}; }
  void start_hook(Hook hook) override { log.emplace_back(name_of(hook)); }
  void clear_hooks(Duration /*grace*/) override { log.emplace_back("clear hooks"); }
  [[nodiscard]] bool hooks_are_busy() const override { return false; }
  [[nodiscard]] std::string hook_failure() const override { return failure_of_hook; }
  Result<> adopt_exports() override { return {}; }

  [[nodiscard]] std::string shortage() const override { return known_lack; }
  std::string look_for_shortage() override { return known_lack = lack; }
  std::string note_lack_of_pids() override { return known_lack = "no pids"; }
  [[nodiscard]] bool has_stop_signal() const override { return is_signalled; }

  void reserve() override { log.emplace_back("reserve"); }
  void prepare() override { log.emplace_back("prepare"); }
  void plan_harvest() override { log.emplace_back("plan harvest"); }
  void conclude(Collect order, HangNotes /*notes*/) override {
    log.emplace_back("conclude");
    collected = std::move(order.report);
  }
  Result<Prepared> open_output() override { return Prepared{}; }
  void drain_output() override {}
  bool has_printed() override { return false; }
  Strings matched() override { return {}; }
  Strings close_output() override { return {}; }
  bool runs_rank(int /*rank*/) override { return true; }
  std::optional<RankFailure> judge_rank(int /*rank*/, ExitStatus exit,
                                        bool /*after_alarm*/) override {
    return exit.code == 0 ? std::nullopt : std::optional(RankFailure{});
  }
  void note_exit(int /*rank*/, ExitStatus /*exit*/) override {}
  std::optional<Case> failed_case() override { return case_that_failed; }
  void admit_artifacts(const ArtifactRoom& /*room*/) override {}
  std::optional<Strings> upload(bool /*is_late*/) override { return Strings{}; }

  void open() override { log.emplace_back("open"); }
  void warm_up() override { attempt->warmed_up(now); }
  void stop_waiting() override { log.emplace_back("stop waiting"); }
  void run(const RunStage& order) override { log.emplace_back(name_of(order.stage)); }
  void clear(Duration /*grace*/) override { log.emplace_back("clear"); }
  void drop() override { log.emplace_back("drop"); }
  void close() override { log.emplace_back("close"); }
  [[nodiscard]] bool is_closed() const override { return has_closed; }
  Strings take_warnings() override { return {}; }

  Duration now{};
  std::string failure_of_hook;
  std::string lack;
  std::string known_lack;
  bool is_signalled = false;
  bool has_closed = true;
  std::optional<Case> case_that_failed;

  Strings log;
  Message last_sent;
  NodeReport collected;

  NodeInfo info{.inventory = {.simulated = true}};
  FakeLeaseStore store;
  LeaseMachine leases{info, store, {}};
  SetupMachine setup{*this};
  SessionMachine session{{info, *this, *this, leases, setup}, false};
  Assignment assignment;
  std::optional<AttemptMachine> attempt;
};

}  // namespace coord
