// The real AttemptMachine, between a pretend harness and pretend processes.
#pragma once

#include "agent/core/session_machine.h"
#include "tests/sim/pretend_leases.h"

namespace coord::sim {

// What an agent offers its attempts.
struct AttemptHost {
  World& world;
  int node = 0;
  SessionMachine& session;
  NodeCondition& condition;
  PretendLeases& leases;
};

class PretendAttempt final : private Harness, private Executor {
 public:
  // `label` is the attempt's name and its turn's, on two lines.
  PretendAttempt(const AttemptHost& host, Assignment assignment, std::string_view label);
  // Its keeper ends what still runs, as when the agent dies.
  ~PretendAttempt() override;

  AttemptMachine& machine() { return machine_; }
  // Returns when to call it again.
  Duration advance();

 private:
  void reserve() override;
  void prepare() override;
  void plan_harvest() override;
  void conclude(Collect order, HangNotes notes) override;
  Result<Prepared> open_output() override { return Prepared{.has_harvest = has_harvest_}; }
  bool runs_rank(int /*rank*/) override { return !is_judged_; }
  std::optional<RankFailure> judge_rank(int rank, ExitStatus exit, bool after_alarm) override;
  Strings close_output() override { return {}; }
  std::string log_end() override { return complaint_; }
  // These tests print nothing else that is looked for, and leave no files.
  void drain_output() override {}
  bool has_printed() override { return false; }
  Strings matched() override { return {}; }

  void note_exit(int /*rank*/, ExitStatus /*exit*/) override {}
  std::optional<Case> failed_case() override { return std::nullopt; }
  void admit_artifacts(const ArtifactRoom& /*room*/) override {}
  std::optional<Strings> upload(bool /*is_late*/) override { return Strings{}; }

  void open() override { machine_.opened({}); }
  void warm_up() override;
  void stop_waiting() override {}
  void run(const RunStage& order) override;
  void clear(Duration grace) override;
  void drop() override { world_.complain("a keeper was given up"); }
  void close() override;
  [[nodiscard]] bool is_closed() const override { return true; }
  Strings take_warnings() override { return {}; }

  void answer_within(Duration limit, std::function<void()> answer);
  void follow_tree();
  void start_program(const CardUse& use);
  void end_program();
  void end_test();
  [[nodiscard]] Strings own_cases() const;
  [[nodiscard]] Account account() const;
  [[nodiscard]] Duration keeper_deadline() const;

  AttemptHost host_;
  World& world_;
  Assignment assignment_;
  ProcessTree blueprint_;
  bool has_harvest_;
  std::multimap<Duration, std::function<void()>> answers_;  // To the slow steps, by their time.
  std::shared_ptr<ProcessTree> tree_;
  std::shared_ptr<CardProgram> program_;
  bool skipped_ = false;
  Stage stage_ = Stage::Main;
  Duration stage_ends_at_ = kNever;
  std::optional<bool> passed_;  // Once the test has ended by itself.
  std::string complaint_;       // What its cases say when they fail.
  bool is_judged_ = false;
  AttemptMachine machine_;
};

}  // namespace coord::sim
