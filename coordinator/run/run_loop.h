// The shell around the coordinator's core: one thread that polls the agents and the signals, and
// hands slow work to workers.
#pragma once

#include "common/os/signals.h"
#include "coordinator/console/console.h"
#include "coordinator/coverage/run_coverage.h"
#include "coordinator/history/history.h"
#include "coordinator/plan/planner.h"
#include "coordinator/run/agent_router.h"
#include "coordinator/run/control.h"
#include "coordinator/run/settings.h"
#include "coordinator/store/run_writer.h"

namespace coord {

class RunLoop {
 public:
  enum class Purpose { Run, List, Plan };

  // Everything that can be refused as bad usage is made before the run directory is touched.
  struct Parts {
    std::shared_ptr<Planner> planner;
    Provisions provisions;
    std::unique_ptr<NodeSource> nodes;
    Socket socket;
    RunDirectory directory;
  };

  static Result<Parts> prepare(const RunSettings& settings, const std::shared_ptr<Planner>& planner,
                               const std::function<Result<RunDirectory>()>& open_directory);

  RunLoop(RunSettings settings, Purpose purpose, Coordinator core, Parts parts);

  // Returns the exit code.
  int run(Batch first);
  // The same, for a core that has taken a run up again.
  int resume(Batch first);

  // A task that only waits for the nodes, which `take_nodes` then has.
  static ShardSpec roll_call() {
    return {.id = "the nodes", .role = Role::Expansion, .awaits_nodes = true};
  }
  std::vector<NodeInfo> take_nodes() { return std::move(listed_nodes_); }
  // Unless its purpose is Run: the tests, which were not run.
  std::vector<ShardSpec> take_listed() { return std::move(listed_); }

 private:
  [[nodiscard]] const State& state() const { return core_.state(); }
  [[nodiscard]] const Secrets& secrets() const { return router_.secrets(); }
  void start_agents();
  Result<std::string> answer(const std::string& request);
  void read_clock();
  void take_input();
  void take_news_of_disk();
  void hurry_if_due();
  void tell_of_nodes();
  void advance();
  void append(std::span<const Entry> entries);
  void beat();
  void carry_out(Step step);
  void on_attempt_ended(const AttemptEnded& event);
  void store_and_acknowledge();
  void wait(Duration limit);
  [[nodiscard]] bool reports_are_overdue() const;
  bool is_over();
  int conclude();

  Batch divert_listed(Batch batch);
  void trouble(const Error& error);
  void record_end(const std::optional<CoverageSummary>& coverage);
  // How long a step of the ending may take: less in a hurry.
  [[nodiscard]] Duration patience(Duration usual) const;

  Signals child_exits_;  // First, so that every thread is started with the signal blocked.
  RunSettings settings_;
  Purpose purpose_;
  std::shared_ptr<Planner> planner_;
  std::unique_ptr<NodeSource> nodes_;
  RunWriter writer_;
  ControlSocket control_;
  Coordinator core_;
  Console console_;
  std::shared_ptr<const History> history_;
  AgentRouter router_;
  Worker reader_;  // Expands suites, and merges coverage.
  RunCoverage coverage_;

  Duration began_;
  Duration now_{};
  Duration next_sync_{};
  std::optional<Duration> hurried_;  // Since a signal, or since the grace after --deadline.
  int signal_ = 0;
  bool in_trouble_ = false;
  bool told_of_lost_journal_ = false;
  bool analysing_ = false;
  bool agents_started_ = false;
  std::vector<ShardSpec> listed_;
  std::vector<NodeInfo> listed_nodes_;
};

}  // namespace coord
