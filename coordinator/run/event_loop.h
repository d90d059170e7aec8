// The shell around the coordinator's core: one thread that polls the agents and the signals, and
// hands slow work to workers. `TestRun` drives it through a run, and `find_shards` only through
// the discoveries.
#pragma once

#include "common/os/signals.h"
#include "coordinator/console/console.h"
#include "coordinator/history/history.h"
#include "coordinator/plan/planner.h"
#include "coordinator/run/agent_router.h"
#include "coordinator/run/hurry.h"
#include "coordinator/run/settings.h"
#include "coordinator/store/run_writer.h"

namespace coord {

class EventLoop {
 public:
  // Everything that can be refused as bad usage is made before the run directory is touched.
  struct Parts {
    RunSettings settings;
    std::shared_ptr<Planner> planner;
    Provisions provisions;
    std::unique_ptr<NodeSource> nodes;
    Socket socket;
    RunDirectory directory;
  };

  class Listener {
   public:
    virtual ~Listener() = default;
    // Sees each batch of the planner on its way to the core.
    virtual void on_planned(Batch& batch) = 0;
    // Sees the findings of a task on their way to the planner.
    virtual void on_found(Findings& /*findings*/) {}
    virtual void on_attempt_ended(const AttemptEnded& /*event*/) {}
    virtual void on_shard_ended(ShardIndex /*shard*/) {}
    // The bytes that travel with an assignment.
    [[nodiscard]] virtual std::string input_for(const ShardSpec& /*spec*/) const { return {}; }
    // The directory was deleted, and has been made again around the journal.
    virtual void on_directory_restored() {}
    virtual void watch(Poller& /*poller*/) {}
  };

  static Result<Parts> prepare(const RunSettings& settings, const std::shared_ptr<Planner>& planner,
                               const std::function<Result<RunDirectory>()>& open_directory);

  // With `only_lists`, agents take no leases, and the console tells only what goes wrong.
  EventLoop(Coordinator core, Parts parts, History history, Listener& listener, bool only_lists);

  [[nodiscard]] Coordinator& core() { return core_; }
  [[nodiscard]] const State& state() const { return core_.state(); }
  [[nodiscard]] const Planner& planner() const { return *planner_; }
  [[nodiscard]] const History& history() const { return *history_; }
  [[nodiscard]] const Secrets& secrets() const { return router_.secrets(); }
  [[nodiscard]] Console& console() { return console_; }
  [[nodiscard]] RunWriter& writer() { return writer_; }
  [[nodiscard]] Worker& worker() { return worker_; }
  // The signal that has cancelled the run, or 0.
  [[nodiscard]] int signal() const { return hurry_.signal(); }
  Duration read_clock();

  // The steps, in their order. `first` is the planner's first batch.
  void begin(Batch first);
  // `settle` also starts the agents, once there is work for them.
  void start_agents();
  // Runs until every shard has its verdict. False if time ran out first.
  bool settle();
  void tear_down();
  // Adds what the planner can say only at the end, such as that a filter matched nothing.
  void finish_plan();
  void add_problems(std::vector<Problem> problems);
  void record_end(const std::optional<CoverageSummary>& coverage);
  // Waits for the agents to go, and for the console.
  void leave();

 private:
  bool run_until(const std::function<bool()>& is_done);
  void take_input();
  void take_news_of_disk();
  void tell_of_nodes();
  void advance();
  void append(std::span<const Entry> entries);
  void beat();
  void carry_out(Step step);
  void plan_findings(Expand expand);
  void store_and_acknowledge();
  void wait(Duration limit);
  void trouble(const Error& error);

  Signals child_exits_;  // First, so that every thread is started with the signal blocked.
  RunSettings settings_;
  Listener& listener_;
  std::shared_ptr<Planner> planner_;
  std::shared_ptr<const History> history_;
  std::unique_ptr<NodeSource> nodes_;
  RunWriter writer_;
  Coordinator core_;
  Console console_;
  AgentRouter router_;
  Worker worker_;  // Plans, and reads files.
  Hurry hurry_;

  Duration began_;
  Duration now_{};
  Duration next_sync_{};
  bool in_trouble_ = false;
  bool told_of_lost_journal_ = false;
  bool agents_started_ = false;
};

}  // namespace coord
