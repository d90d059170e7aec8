// The coordinator's core. It sees no socket, file or clock: its shell tells it what happened, then
// calls `step`, writes the entries to the journal, and only then carries out the actions.
#pragma once

#include "common/model/messages.h"
#include "coordinator/core/dependencies.h"
#include "coordinator/core/queue.h"
#include "coordinator/core/suspicion.h"

namespace coord {

struct Send {
  NodeIndex node = 0;
  Message message;
};

// Asks for the shards that a task stood for. The answer is `expanded`.
struct Expand {
  ShardIndex task = 0;
  Findings findings;
  bool complete = false;
};

struct Step {
  std::vector<Entry> entries;
  std::vector<Send> sends;
  std::vector<Expand> expansions;
};

// What the shell knows about the nodes.
enum class Roster {
  Gathering,  // Too few have joined to begin.
  Open,       // More may join, so a shard that doesn't fit waits.
  Final,
};

class Coordinator {
 public:
  explicit Coordinator(RunStarted run);

  [[nodiscard]] const State& state() const { return state_; }
  void set_time(Duration now) { now_ = now; }

  void add(Batch batch);
  void expanded(ShardIndex task, Batch batch);
  void add_problem(Problem problem);

  NodeIndex node_joined(NodeInfo node);
  // Its work goes to others after `hold`, when its keepers have surely ended it.
  void node_lost(NodeIndex node, const std::string& reason, Duration hold);
  void set_roster(Roster roster) { roster_ = roster; }
  // Passes over what doesn't concern an attempt that runs on that node.
  void receive(NodeIndex from, Message message);

  void stop(StopCause cause, const std::string& reason);
  // Ends the attempts that still run, without their nodes' word.
  void abandon_attempts();

  // Starts whatever fits, and hands over all that has happened since the last step.
  [[nodiscard]] Step step();
  [[nodiscard]] std::optional<Duration> next_timer() const;
  // Every shard has its verdict.
  [[nodiscard]] bool settled() const { return open_.empty(); }
  // Some attempt runs, and doesn't merely queue on its node.
  [[nodiscard]] bool is_working() const { return state_.running.size() > state_.waiting.size(); }
  // What outside the run holds a shard up: a missing node, a busy GPU or another run.
  [[nodiscard]] std::optional<std::string> obstacle() const;
  // Drops the shards that wait for busy GPUs or other runs.
  void give_up_waiting(Duration wait);

  void check_suites(const std::map<std::string, SuiteRules>& suites);
  void end_run(std::optional<CoverageSummary> coverage);

 private:
  // A shard without a verdict.
  struct Open {
    int parts_left = 0;
    int refusals = 0;
    std::string unfinished;  // Why a part was dropped.
  };
  // How far the nodes of an attempt are in getting ready.
  struct Muster {
    std::size_t assigned = 1;
    std::size_t reserved = 0;
    std::vector<int> ports;
    bool stopped = false;
    std::string given_up;  // Why it is not to be queued again.
  };

  void record(Event event);
  [[nodiscard]] bool is_stopped(const ShardSpec& spec) const;
  [[nodiscard]] int parts_of(const ShardSpec& spec) const;

  void admit(ShardIndex shard);
  void drop_part(ShardIndex shard, const std::string& reason);
  void finish_part(ShardIndex shard);
  void conclude_shard(ShardIndex index);
  void expand(ShardIndex task, Findings findings, Judgement verdict);
  void end_shard(ShardIndex shard, Judgement verdict);
  void settle_standstill();

  // In scheduling.cpp.
  void schedule();
  bool start_if_room(const Turn& turn, Reach reach);
  bool leave_out_if_unfit(const Turn& turn);
  void move_waiting_attempts();

  // In trials.cpp.
  void weigh_evidence();
  void add_control(ShardSpec control, Suspicion::Trial trial);
  void end_trial(ShardIndex control);
  void convict(Hardware suspect, const std::string& evidence);
  [[nodiscard]] std::optional<std::string> quarantine_under(const Attempt& attempt) const;
  void count_refusal(NodeIndex node, const NodeReport& report);

  // In attempts.cpp.
  void start_attempt(const Turn& turn, std::vector<Seat> seats);
  void assign(const Attempt& attempt, std::size_t seat, const std::vector<int>& ports);
  void on_reserved(const Attempt& attempt, std::size_t seat, const std::vector<int>& ports);
  void on_report(AttemptId id, std::size_t seat, NodeReport report, Duration hold = {});
  void stop_attempt(AttemptId id, StopKind kind);
  void close_attempt(AttemptId id);
  void withdraw_attempt(const Attempt& attempt, const std::string& fault,
                        const std::string& given_up);

  State state_;
  Duration now_{};
  Step step_;
  Roster roster_ = Roster::Gathering;
  Queue queue_;
  Dependencies dependencies_;
  std::map<ShardIndex, Open> open_;
  std::deque<ShardIndex> to_admit_;
  std::map<ShardIndex, Judgement> expanding_;  // With the verdict that the task will get.
  std::map<AttemptId, Muster> musters_;
  std::map<AttemptId, Duration> held_until_;
  std::set<ShardIndex> failures_;
  Suspicion suspicion_;
  std::map<ShardIndex, Suspicion::Trial> trials_;  // By their controls.
  std::vector<ShardIndex> ended_trials_;
  std::set<ShardIndex> in_doubt_;  // Their verdicts are pending.
  std::map<NodeIndex, int> refusals_;
};

}  // namespace coord
