// The coordinator's core. It sees no socket, file or clock: its shell tells it what happened, then
// calls `step`, writes the entries to the journal, and only then carries out the actions.
#pragma once

#include "common/model/messages.h"
#include "coordinator/core/dependencies.h"
#include "coordinator/core/suspicion.h"
#include "coordinator/schedule/estimates.h"
#include "coordinator/schedule/queue.h"
#include "coordinator/schedule/reservations.h"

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
  // Takes a run up again. What ran when it broke off starts anew after `hold`. The shell then adds
  // the planner's batches again, and those of `ended_tasks`; what the run has is passed over.
  // `salvaged` are failures from a part of the journal that could not be replayed.
  Coordinator(State earlier, Duration node_timeout, Duration hold,
              const std::vector<ShardEnded>& salvaged = {});
  [[nodiscard]] std::vector<Expand> ended_tasks() const;

  [[nodiscard]] const State& state() const { return state_; }
  void set_time(Duration now) { now_ = now; }

  // A long batch takes seconds. Now and then, `relief` gets the entries so far, to write them down.
  using Relief = std::function<void(std::vector<Entry>)>;
  void add(Batch batch, const Relief& relief = {});
  void expanded(ShardIndex task, Batch batch, const Relief& relief = {});
  void add_problem(Problem problem);
  void note_edits(std::string hash) { record(EditsSeen{std::move(hash)}); }

  // From now on, problems are conclusions.
  void begin_conclusion() { concluding_ = true; }

  NodeIndex node_joined(NodeInfo node, bool has_copy = false, int local_pid = 0);
  // "NODE" or "NODE:GPU". Returns what to tell the user.
  Result<std::string> drain(const std::string& place);
  // Its work goes to others after `hold`, when its keepers have surely ended it.
  void node_lost(NodeIndex node, const std::string& reason, Duration hold);
  void set_roster(Roster roster) { roster_ = roster; }
  // Passes over what doesn't concern an attempt that runs on that node.
  void receive(NodeIndex from, Message message);

  void stop(StopCause cause, const std::string& reason);
  // Gives the attempts that still run only the time that they have after a signal.
  void hurry();
  // Ends the attempts that still run, without their nodes' word.
  void abandon_attempts();

  // Starts whatever fits, and hands over all that has happened since the last step.
  [[nodiscard]] Step step();
  [[nodiscard]] std::optional<Duration> next_timer() const;
  [[nodiscard]] const Estimates& estimates() const { return estimates_; }
  // Every shard has its verdict.
  [[nodiscard]] bool settled() const { return open_.empty(); }
  // Some attempt runs, and doesn't merely queue on its node.
  [[nodiscard]] bool is_working() const { return state_.running.size() > state_.waiting.size(); }
  // What outside the run holds a shard up: a missing node, a busy GPU or another run.
  [[nodiscard]] std::optional<std::string> obstacle() const;
  struct Wait {
    ShardIndex first = 0;
    std::size_t count = 0;
    std::string reason;
  };
  // Why each of the open shards that don't run waits.
  [[nodiscard]] std::vector<Wait> waits() const;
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
    std::optional<Failing> failing;
    std::set<std::size_t> witnesses;  // The seats that were well when they knew of it.
  };

  void record(Event event);
  [[nodiscard]] bool is_stopped(const ShardSpec& spec) const;

  void admit(ShardIndex shard);
  void queue_parts(ShardIndex index);
  void enqueue(WorkItem turn, Duration not_before = {});
  void end_unrun(ShardIndex index, const std::string& reason);
  void drop_part(ShardIndex shard, const std::string& reason);
  void finish_part(ShardIndex shard);
  void conclude_shard(ShardIndex index);
  void expand(ShardIndex task, Findings findings, Judgement verdict);
  [[nodiscard]] Findings with_nodes(const ShardSpec& task, Findings findings,
                                    std::size_t joined) const;
  void end_shard(ShardIndex shard, Judgement verdict);
  void settle_standstill();

  // In scheduling.cpp.
  void schedule();
  void review_nodes();
  void replan();
  bool start_if_room(const WorkItem& turn, Reach reach, const std::set<Hardware>& barred,
                     bool is_reserved);
  bool leave_out_if_unfit(const WorkItem& turn);
  void move_waiting_attempts(const std::set<Hardware>& barred);

  // In splitting.cpp.
  static bool may_split(const Shard& shard);
  [[nodiscard]] std::size_t portions_wanted(const ShardSpec& spec, Duration time,
                                            Duration start_up) const;
  void split_shards();
  [[nodiscard]] std::optional<CaseShare> share_of(const WorkItem& turn) const;

  // In resumption.cpp.
  void close_broken_attempt(AttemptId id);
  void recall_suspicion();

  // In inquiries.cpp.
  [[nodiscard]] std::string reason_to_wait(const WorkItem& turn) const;

  // In trials.cpp.
  void weigh_evidence();
  void add_control(ShardSpec control, Suspicion::Trial trial);
  void end_trial(ShardIndex control);
  void convict(Hardware suspect, const std::string& evidence);
  [[nodiscard]] std::optional<std::string> quarantine_under(const Attempt& attempt) const;
  void discount_if_quarantined(const Attempt& attempt);
  [[nodiscard]] const Node* node_awaited_for_control() const;
  void quarantine_short_nodes();
  void count_refusal(NodeIndex node, const NodeReport& report);

  // In attempts.cpp.
  void start_attempt(const WorkItem& turn, std::vector<Seat> seats);
  void assign(const Attempt& attempt, std::size_t seat, const std::vector<int>& ports);
  void on_reserved(const Attempt& attempt, std::size_t seat, const std::vector<int>& ports);
  void on_status(NodeIndex node, NodeStatus status);
  void on_failing(const Attempt& attempt, std::size_t seat, Failing failing);
  void record_failure_if_witnessed(const Attempt& attempt);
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
  Estimates estimates_;
  Timetable timetable_;
  bool nodes_changed_ = true;
  bool has_shared_node_ = false;
  std::optional<std::size_t> planned_for_;  // The length of the queue when its order was chosen.
  std::vector<std::pair<ShardIndex, std::optional<ShardIndex>>> to_split_;  // Each with its census.
  std::map<ShardIndex, ShardIndex> censuses_;  // Those that are open, with their tests.
  Dependencies dependencies_;
  std::map<ShardIndex, Open> open_;
  std::deque<ShardIndex> to_admit_;
  std::map<ShardIndex, Judgement> expanding_;  // With the verdict that the task will get.
  std::map<AttemptId, Muster> musters_;
  std::map<AttemptId, Duration> held_until_;
  std::map<std::string, Duration> locks_held_until_;  // By attempts that were lost.
  Duration resumed_hold_{};
  std::set<std::pair<Role, std::string>> earlier_ids_;
  bool concluding_ = false;
  std::set<ShardIndex> failures_;
  Suspicion suspicion_;
  std::map<ShardIndex, Suspicion::Trial> trials_;  // By their controls.
  std::vector<ShardIndex> ended_trials_;
  std::set<ShardIndex> in_doubt_;  // Their verdicts are pending.
  std::map<NodeIndex, int> refusals_;
  std::set<std::string> shortages_told_;
};

}  // namespace coord
