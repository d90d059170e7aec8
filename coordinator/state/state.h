// The state of a run: its nodes, shards and attempts, as the journal's events have made them.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>

#include "coordinator/state/events.h"
#include "coordinator/state/room_index.h"

namespace coord {

inline constexpr std::string_view kBrokeOff = "the run broke off";

struct Conviction {
  GpuStatus status;
  bool is_drain = false;  // A drain says nothing of the GPU's health.

  bool operator==(const Conviction&) const = default;
};

// Who is on a GPU.
struct Tenancy {
  std::vector<AttemptId> attempts;
  int packed = 0;  // So many of them have a share of its memory.
  int load = 0;    // Theirs together.
  // What each would have had of the GPU's time, if its tenants had always taken turns.
  double turn_seconds = 0;
  Duration counted_until{};
};

struct Node {
  NodeInfo info;
  NodeStatus status;
  // Each with its reason.
  std::optional<std::string> lost;
  std::optional<std::string> quarantined;
  bool failed_control = false;  // It is quarantined because a control failed there.
  // GPUs that are out for the rest of the run, whatever their agent says.
  std::map<int, Conviction> convicted;

  std::vector<int> taken;  // Of each GPU, up to kWholeGpu.
  std::vector<Tenancy> tenancies;
  int slotless = 0;           // Its attempts that hold no CPU slot, though they too need a CPU.
  std::int64_t host_mib = 0;  // What its attempts are known to need.
  int free_gpus = 0;
  int free_cpus = 0;
  int attempts = 0;
  bool held_alone = false;
  bool from_earlier = false;  // It joined before the run was resumed.
  bool broke_off = false;     // It was lost only with the run.
  bool replaced = false;      // A node of its name has joined since.
  bool has_copy = false;
  int local_pid = 0;

  [[nodiscard]] bool is_usable() const { return !lost && !quarantined; }
  [[nodiscard]] const GpuStatus& gpu_status(int gpu) const;
};

struct Attempt {
  AttemptId id = 0;
  int number = 0;
  WorkItem turn;
  std::vector<Seat> seats;
  Duration start{};
  Duration end{};
  std::vector<NodeReport> reports;  // For each seat.
  std::set<std::size_t> awaited;    // The seats that have not reported.
  std::optional<Judgement> judgement;
  bool discounted = false;
  bool excused = false;
  // As its nodes told while it ran.
  std::optional<Case> first_failure;
  Outcome failed_as = Outcome::Failed;

  bool failed_with_libraries = false;
  std::shared_ptr<const CompanyShare> company;  // Null if it had a process of its own.
  // The shards that shared its GPUs by memory. Each newcomer renews the list, until the attempt
  // fails.
  std::vector<ShardIndex> neighbours;
  double turn_seconds_at_start = 0;  // Of its first GPU.
  double turn_share = 1;             // Of its time, once it has ended: 0.5 beside one neighbour.
  std::optional<ShardIndex> server;
  // Of a server.
  std::optional<Duration> ready_at;
  std::vector<int> ports;

  [[nodiscard]] Usage usage() const;
  // As in Account.
  [[nodiscard]] bool is_warm() const;
  [[nodiscard]] bool uses_libraries() const;
};

struct Shard {
  ShardSpec spec;
  std::vector<Attempt> attempts;
  std::optional<Judgement> verdict;
  std::optional<Judgement> pending_verdict;  // While its hardware is in doubt.
  bool superseded = false;                   // One of coord's own tasks, from before a `resume`.
  std::size_t nodes_at_end = 0;              // So many had joined when it ended.
  std::vector<Portion> portions;             // Empty unless it is split.
  std::map<int, std::string> skipped_parts;  // With the reason.
  std::vector<PlainRunOwed> plain_runs;
  Attributions attributions;
  std::shared_ptr<const KnownFailures> known_failures;  // The run's. May be null.

  // One repeat has a part for each of `spec.apart`, and then the rest or its portions.
  [[nodiscard]] int parts_in_repeat() const;
  [[nodiscard]] const ShardSpec& spec_of(int part) const;
  // Null unless that part is a portion of a split.
  [[nodiscard]] const Portion* portion_of(int part) const;
  // Null unless that part is owed one.
  [[nodiscard]] const PlainRunOwed* plain_run_of(int part) const;
  // Null until its failures have been attributed.
  [[nodiscard]] const Attribution* attribution_of(const std::string& case_id) const;
  // A failure of it doesn't fail the run.
  [[nodiscard]] bool is_soft() const;

  [[nodiscard]] const Attempt* find_attempt(AttemptId id) const;
  // An attempt was closed without a report from one of its nodes, so it may still run there.
  [[nodiscard]] bool has_unheard_attempt() const;
};

struct State {
  RunStarted run;
  std::vector<Node> nodes;
  std::map<std::string, NodeIndex> node_names;  // The last to join of each.
  RoomIndex rooms;
  std::deque<Shard> shards;
  std::vector<Problem> problems;
  std::size_t conclusions = 0;  // So many at the end of `problems` are conclusions.
  std::vector<Drained> drained;
  bool is_resumed = false;
  Duration resumed_at{};
  std::optional<std::string> edits;  // The latest EditsSeen.
  bool was_ever_edited = false;
  std::string base;  // As in ShardAttributed.
  std::optional<SliceFinished> finished_slice;
  std::optional<RunStopping> stopping;
  std::optional<RunEnded> ended;
  Duration now{};

  AttemptId last_attempt = 0;
  std::map<AttemptId, ShardIndex> running;
  std::map<AttemptId, std::string> waiting;  // Those of `running` that queue on a node, and why.
  std::set<AttemptId> serving;               // Those of `running` that are servers, and up.
  std::map<ShardIndex, int> clients;         // How many attempts use each server.
  std::set<std::string> held_locks;
  std::set<std::pair<NodeIndex, std::string>> held_node_locks;
  std::shared_ptr<const KnownFailures> known_failures;  // Those that had not expired at the start.
  std::map<std::string, NodeIndex> affinities;

  // Null once it has ended.
  [[nodiscard]] const Attempt* running_attempt(AttemptId id) const;
  [[nodiscard]] const ShardSpec& spec_of(const WorkItem& work) const {
    return shards[work.shard].spec_of(work.part);
  }
  [[nodiscard]] bool simulates_gpus() const;
  // Some attempt will end by itself: it neither queues on its node nor is a server.
  [[nodiscard]] bool is_working() const { return running.size() > waiting.size() + serving.size(); }
  // The run is stopping, and so must this shard. What did run before --max-failures struck still
  // gets its coverage report.
  [[nodiscard]] bool stops(const ShardSpec& spec) const {
    return stopping && (spec.role != Role::Analysis || stopping->cause != StopCause::MaxFailures);
  }
  // From the latest event until --deadline. Negative once that has passed.
  [[nodiscard]] Duration time_left() const {
    return resumed_at + run.options.deadline.value_or(kLongestDuration) - now;
  }
  // Of the first `joined` nodes, the latest of each name.
  [[nodiscard]] std::vector<NodeInfo> nodes_by_name(std::size_t joined) const;
  // The same hardware, as it last joined.
  [[nodiscard]] NodeIndex latest_of(NodeIndex node) const;
  // Those that run, or have ended since.
  [[nodiscard]] std::vector<const Attempt*> attempts_since(Duration time) const;
};

// The attempt's seat on that node. None once the node has reported, or the attempt has ended.
std::optional<std::size_t> awaited_seat(const State& state, AttemptId attempt, NodeIndex node);

// Of all of its repeats together.
int parts_of(const State& state, const Shard& shard);
// What a work item asks of its nodes.
Demand demand_of(const ShardSpec& spec, const WorkItem& turn);

// The one way in which a state changes, live and in replay. Refuses an event that doesn't fit.
Result<> apply(State& state, const Entry& entry);

}  // namespace coord
