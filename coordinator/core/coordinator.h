// The coordinator's core. It sees no socket, file or clock: its shell tells it what happened, then
// calls `step` until that is empty, and carries each step out. This class only wires the parts that
// decide: Shards, Scheduler, Attempts, Services, Triage and StartTriage.
#pragma once

#include <memory>

#include "coordinator/core/shards.h"
#include "coordinator/core/wait_limit.h"

namespace coord {

class Coordinator {
 public:
  explicit Coordinator(RunStarted run);
  // Takes a run up again. What ran when it broke off starts anew after `hold`. The shell then adds
  // the planner's batches again, and those of `ended_tasks`; what the run has is passed over.
  // `salvaged` are failures from a part of the journal that could not be replayed.
  Coordinator(State earlier, Duration node_timeout, Duration hold,
              const std::vector<ShardEnded>& salvaged = {});
  [[nodiscard]] std::vector<Expand> ended_tasks() const;

  [[nodiscard]] const State& state() const { return parts_->run.state(); }
  void set_time(Duration now);

  // A long batch is added over several steps.
  void add(Batch batch);
  void expanded(ShardIndex task, Batch batch);
  [[nodiscard]] bool is_adding() const { return !arrivals_.empty(); }
  void add_problem(Problem problem);
  void note_edits(std::string hash) { parts_->run.record(EditsSeen{std::move(hash)}); }

  void attribute(ShardAttributed event);

  NodeIndex node_joined(NodeInfo node, bool has_copy = false, int local_pid = 0);
  // The node's work goes to other nodes after `hold`, when its keepers have surely killed the
  // tests.
  void node_lost(NodeIndex node, const std::string& reason, Duration hold);
  void set_roster(Roster roster);
  // Keeps the run from settling before its nodes have joined, even without a shard.
  void await_nodes() { awaits_nodes_ = true; }
  [[nodiscard]] bool lacks_awaited_nodes() const {
    return awaits_nodes_ && parts_->scheduler.roster() == Roster::Gathering;
  }
  // "NODE" or "NODE:GPU". Returns what to tell the user.
  Result<std::string> drain(const std::string& place);
  // Passes over what doesn't concern an attempt that runs on that node.
  void receive(NodeIndex from, Message message);

  // In place of the run's own --wait.
  void set_wait(Duration limit) { wait_.set_limit(limit); }
  // A node that gets ready has fetched or printed something.
  void note_preparation(Duration time) { wait_.note_activity(time); }
  // Nothing has run for a while. Then the shell calls `review_wait`.
  [[nodiscard]] bool is_stalled() const;
  // `joined` is like "1 of 3 nodes joined", and `preparing` like "; getting ready: gpu1", or empty.
  void review_wait(const std::string& joined, const std::string& preparing);

  void stop(StopCause cause, const std::string& reason);
  // Gives the attempts that still run only the time that they have after a signal.
  void hurry();
  // Ends the attempts that still run, without their nodes' word.
  void abandon_attempts();

  // Starts whatever fits, and hands over all that has happened since the last step.
  [[nodiscard]] Step step();
  [[nodiscard]] std::optional<Duration> next_timer() const;

  [[nodiscard]] const Estimates& estimates() const { return parts_->scheduler.estimates(); }
  // Every shard has its verdict.
  [[nodiscard]] bool settled() const {
    return arrivals_.empty() && parts_->shards.all_ended() &&
           (!lacks_awaited_nodes() || state().stopping);
  }
  [[nodiscard]] bool is_working() const { return state().is_working(); }
  // Why each of the open shards that don't run waits.
  [[nodiscard]] std::vector<Wait> waits() const;

  // Problems from now on are conclusions: they describe the run's end, and a `resume` drops them.
  void begin_conclusion() { concluding_ = true; }
  void check_suites(const std::map<std::string, SuiteRules>& suites);
  // A slice calls this in place of `check_suites`, which needs the shards of all slices.
  void finish_slice(SliceFinished event) { parts_->run.record(std::move(event)); }
  void end_run(std::optional<CoverageSummary> coverage);

 private:
  // Each is built from the state, so a start and a resume are one path. They refer to each other,
  // and so stay in place.
  struct Parts {
    Parts(State state, Event first, Duration hold, const std::vector<ShardEnded>& salvaged);

    Recorder run;
    Attempts attempts;
    Triage triage;
    StartTriage starts;
    Services services;
    Scheduler scheduler;
    Shards shards;
  };
  // A batch that is being added.
  struct Arrival {
    std::vector<ShardSpec> shards;
    std::optional<ShardIndex> task;  // It ends with the last of them.
    std::size_t added = 0;
  };

  explicit Coordinator(std::unique_ptr<Parts> parts);
  void receive_batch(Batch batch, std::optional<ShardIndex> task);
  void add_arrivals();
  void on_status(NodeIndex node, NodeStatus status);
  void on_report(AttemptId id, std::size_t seat, NodeReport report, Duration hold = {});
  void on_closed(const ClosedAttempt& closed);
  void stop_if_due();
  void weigh_evidence();
  void tend_services();
  void settle_standstill();
  [[nodiscard]] const Node* node_awaited_for_control() const;
  [[nodiscard]] Scheduler::OnDeparture to_shards();

  std::unique_ptr<Parts> parts_;
  WaitLimit wait_;
  std::deque<Arrival> arrivals_;
  std::set<std::pair<Role, std::string>> earlier_ids_;  // Of the shards from before a `resume`.
  std::set<std::string> shortages_told_;
  bool awaits_nodes_ = false;
  bool gave_up_on_nodes_ = false;
  bool concluding_ = false;
};

}  // namespace coord
