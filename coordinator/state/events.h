// The journal's events. The state of a run changes by these alone.
#pragma once

#include <variant>

#include "common/model/coverage.h"
#include "common/model/judge.h"
#include "common/model/run_rules.h"
#include "coordinator/state/attribution.h"

namespace coord {

// Both count from 0, in the order of joining.
using NodeIndex = std::uint32_t;
using ShardIndex = std::uint32_t;

// What an attempt holds on one node.
struct Seat {
  NodeIndex node = 0;
  std::vector<int> gpus;  // Places in the node's inventory.
  int cpus = 0;
  int share = kWholeGpu;  // Of each GPU. A guest has none.
  // With a share of memory, and as in Footprint.
  bool is_packed = false;
  int load = 0;
  std::int64_t host_mib = 0;

  bool operator==(const Seat&) const = default;
  COORD_FIELDS(node, gpus, cpus, share, is_packed, load, host_mib)
};

// What an attempt is for. A shard's parts, such as its repeats, may run side by side. Each retry of
// a part is a new round; a round goes on after a crash or a lost node.
struct WorkItem {
  ShardIndex shard = 0;
  int part = 0;
  int round = 0;
  Strings only_cases;

  bool goes_last = false;   // It may be what takes nodes down, so other work comes first.
  bool goes_alone = false;  // It has its nodes to itself, so a loss points to it.

  // True if `only_cases` failed in the round before. False if a crash kept them from running in
  // this round.
  bool retries_cases = false;

  [[nodiscard]] bool continues_round() const { return !only_cases.empty() && !retries_cases; }

  COORD_FIELDS(shard, part, round, only_cases, goes_last, goes_alone, retries_cases)
};

// What the order of the shards aims at: the shortest run, or the earliest new failure.
enum class OrderGoal { Time, Failures };
COORD_ENUM_NAMES(OrderGoal, "time", "failures")

// `--slice K/N`.
struct Slice {
  int number = 1;  // From 1.
  int count = 1;
  std::map<std::string, Duration> durations;  // By the id, as `one_line` writes it.

  COORD_FIELDS(number, count, durations)
};

struct RunOptions {
  int repeat = 1;
  int max_failures = 0;  // 0: no limit.
  std::optional<Duration> deadline;
  bool allow_unfit = false;
  MetricOptions metrics;
  CoverageOptions coverage;

  OrderGoal order = OrderGoal::Time;
  bool spares_known = false;  // Failures that the base has too don't count for `max_failures`.
  std::optional<Slice> slice;
  int merged_slices = 0;  // More than 0 for a run that `coord merge` has made.

  COORD_FIELDS(repeat, max_failures, deadline, allow_unfit, metrics, coverage, order, spares_known,
               slice, merged_slices)
};

enum class StopCause { MaxFailures, Deadline, Trouble, Signal };
COORD_ENUM_NAMES(StopCause, "max_failures", "deadline", "trouble", "signal")

// How the run was asked for, so that `resume` can ask again.
struct Request {
  std::string name;    // Unique.
  std::string folder;  // In which the command was given.
  std::string commit;
  Strings where_flags;
  std::string default_nodes;  // $COORD_NODES.
  Duration wait{};
  Duration node_timeout{};
  std::map<std::string, std::string> vars;
  Strings suites;
  Strings tags;
  Strings only;
  std::optional<Strings> failed;
  std::optional<Strings> changed;
  Strings edited;
  std::optional<std::string> history;
  Strings skip_tags;
  Strings cases;
  Strings args;                   // What followed `--`.
  bool has_implied_args = false;  // Without a manifest, those are a part of the implied one.
  std::string branch;
  std::string base;  // Empty: the default branch.

  // Python's, for all of the run's processes. It is never 0, which would turn the hashing off.
  [[nodiscard]] std::uint32_t hash_seed() const {
    std::uint32_t seed = 0;
    for (const char letter : name) seed = seed * 31 + static_cast<unsigned char>(letter);
    return seed | 1U;
  }

  COORD_FIELDS(name, history, folder, commit, where_flags, default_nodes, wait, node_timeout, vars,
               suites, tags, only, failed, changed, edited, skip_tags, cases, args,
               has_implied_args, branch, base)
};

struct RunStarted {
  static constexpr std::string_view kType = "run_started";
  int version = 0;  // Of the journal's format.
  std::string coord_version;
  std::string manifest;
  std::string started_at;  // UTC, in ISO 8601.
  RunRules rules;
  RunOptions options;
  Request request;
  COORD_FIELDS(version, coord_version, manifest, started_at, rules, options, request)
};

// The run's nodes are gone, and the shards that were `not_run` are open again. Warnings and
// problems that last are kept; the other problems are found anew.
struct RunResumed {
  static constexpr std::string_view kType = "run_resumed";
  Duration node_timeout{};
  // In a merged run, the nodes and shards before these belong to other slices.
  NodeIndex first_node = 0;
  ShardIndex first_shard = 0;
  COORD_FIELDS(node_timeout, first_node, first_shard)
};

struct NodeJoined {
  static constexpr std::string_view kType = "node_joined";
  NodeInfo node;
  bool has_copy = false;  // Of the workspace.
  int local_pid = 0;      // Of an agent that is a child of coord.
  COORD_FIELDS(node, has_copy, local_pid)
};

struct NodeLost {
  static constexpr std::string_view kType = "node_lost";
  NodeIndex node = 0;
  std::string reason;
  COORD_FIELDS(node, reason)
};

struct NodeChanged {
  static constexpr std::string_view kType = "node_changed";
  NodeIndex node = 0;
  NodeStatus status;
  COORD_FIELDS(node, status)
};

// By the coordinator's own evidence. What a node finds out itself is in its status.
struct Quarantined {
  static constexpr std::string_view kType = "quarantined";
  NodeIndex node = 0;
  std::optional<int> gpu;  // None: the whole node.
  std::string evidence;
  // No control has failed there, so it excuses no failure, and ends when the node joins again.
  bool only_refuses = false;
  COORD_FIELDS(node, gpu, evidence, only_refuses)
};

// The node or GPU gets no more work, even if the node joins again. What runs there goes on.
struct Drained {
  static constexpr std::string_view kType = "drained";
  std::string node;
  std::string gpu;  // Its id. Empty: the whole node.
  COORD_FIELDS(node, gpu)
};

struct ShardAdded {
  static constexpr std::string_view kType = "shard_added";
  ShardSpec spec;
  COORD_FIELDS(spec)
};

// A part of a split shard.
struct Portion {
  Strings units;  // The last one names none: it takes all that the others don't.
  std::optional<Duration> time;

  COORD_FIELDS(units, time)
};

struct ShardSplit {
  static constexpr std::string_view kType = "shard_split";
  ShardIndex shard = 0;
  std::vector<Portion> portions;
  COORD_FIELDS(shard, portions)
};

// The cluster can't run these cases, and needn't.
struct PartSkipped {
  static constexpr std::string_view kType = "part_skipped";
  ShardIndex shard = 0;
  int part = 0;
  std::string reason;
  COORD_FIELDS(shard, part, reason)
};

// The part gets another round, fresh and alone, since its start may have caused a failure or a
// skip.
struct PlainRunOwed {
  static constexpr std::string_view kType = "plain_run_owed";
  ShardIndex shard = 0;
  int part = 0;
  int round = 0;
  std::string suspect;  // Such as "after a warm start".
  COORD_FIELDS(shard, part, round, suspect)
};

// A test's part of a Company's attempt, which has ended.
struct CompanyShare {
  ShardIndex task = 0;
  std::string task_name;
  // The files of a company get its time in turn, each with a part of the start-up.
  Duration start{};
  Duration end{};
  COORD_FIELDS(task, task_name, start, end)
};

struct AttemptStarted {
  static constexpr std::string_view kType = "attempt_started";
  AttemptId attempt = 0;
  int number = 0;
  WorkItem turn;
  std::vector<Seat> seats;
  std::optional<CompanyShare> company;
  std::optional<ShardIndex> server;  // The task whose service it uses.
  COORD_FIELDS(attempt, number, turn, seats, company, server)
};

struct ServerChanged {
  static constexpr std::string_view kType = "server_changed";
  AttemptId attempt = 0;
  bool is_up = false;
  std::vector<int> ports;
  COORD_FIELDS(attempt, is_up, ports)
};

struct AttemptWaits {
  static constexpr std::string_view kType = "attempt_waits";
  AttemptId attempt = 0;
  std::string reason;
  COORD_FIELDS(attempt, reason)
};

// After waiting: this is its real start.
struct AttemptBegan {
  static constexpr std::string_view kType = "attempt_began";
  AttemptId attempt = 0;
  COORD_FIELDS(attempt)
};

struct AttemptFailing {
  static constexpr std::string_view kType = "attempt_failing";
  AttemptId attempt = 0;
  Case first;
  Outcome outcome = Outcome::Failed;
  bool uses_libraries = false;
  COORD_FIELDS(attempt, first, outcome, uses_libraries)
};

// The root's uncommitted edits, as they were when the run began or was resumed.
struct EditsSeen {
  static constexpr std::string_view kType = "edits_seen";
  std::string hash;  // Empty: there were none.
  COORD_FIELDS(hash)
};

struct NodeReported {
  static constexpr std::string_view kType = "node_reported";
  AttemptId attempt = 0;
  std::size_t seat = 0;
  NodeReport report;
  COORD_FIELDS(attempt, seat, report)
};

// A node refused it, so it never was an attempt.
struct AttemptWithdrawn {
  static constexpr std::string_view kType = "attempt_withdrawn";
  AttemptId attempt = 0;
  COORD_FIELDS(attempt)
};

struct AttemptEnded {
  static constexpr std::string_view kType = "attempt_ended";
  AttemptId attempt = 0;
  WorkItem turn;  // Without its cases.
  Judgement judgement;
  bool excused = false;  // It was lost with the coordinator, so it can't be to blame.
  COORD_FIELDS(attempt, turn, judgement, excused)
};

// Its failure was the hardware's, so it counts as lost.
struct AttemptDiscounted {
  static constexpr std::string_view kType = "attempt_discounted";
  ShardIndex shard = 0;
  AttemptId attempt = 0;
  std::string reason;
  COORD_FIELDS(shard, attempt, reason)
};

// The verdict that the shard will get, unless its hardware is quarantined.
struct VerdictPending {
  static constexpr std::string_view kType = "verdict_pending";
  ShardIndex shard = 0;
  Judgement verdict;
  COORD_FIELDS(shard, verdict)
};

struct ShardEnded {
  static constexpr std::string_view kType = "shard_ended";
  ShardIndex shard = 0;
  Judgement verdict;
  COORD_FIELDS(shard, verdict)
};

struct ProblemFound {
  static constexpr std::string_view kType = "problem_found";
  Problem problem;
  bool is_conclusion = false;  // About the run as it stood at its end.
  COORD_FIELDS(problem, is_conclusion)
};

struct RunStopping {
  static constexpr std::string_view kType = "run_stopping";
  StopCause cause = StopCause::Signal;
  std::string reason;
  COORD_FIELDS(cause, reason)
};

// It follows the shard's verdict.
struct ShardAttributed {
  static constexpr std::string_view kType = "shard_attributed";
  ShardIndex shard = 0;
  Attributions cases;
  std::string base;  // What they were held against, such as "main at 1a2b3c4". May be empty.

  COORD_FIELDS(shard, cases, base)
};

// Each shard of a slice has had its turn. `coord merge` needs this to judge the whole run.
struct SliceFinished {
  static constexpr std::string_view kType = "slice_finished";
  std::string division;     // A digest of which slice got which shard.
  std::string test_files;   // A digest of the pytest files of all slices.
  std::size_t divided = 0;  // The shards of all slices, without those that several slices run.
  Strings shared;           // The ids of this slice's shards that other slices may run too.
  std::map<std::string, SuiteRules> suites;
  COORD_FIELDS(division, test_files, divided, shared, suites)
};

struct RunEnded {
  static constexpr std::string_view kType = "run_ended";
  RunOutcome outcome = RunOutcome::Incomplete;
  std::optional<CoverageSummary> coverage;
  COORD_FIELDS(outcome, coverage)
};

using Event =
    std::variant<RunStarted, NodeJoined, NodeLost, ShardAdded, AttemptStarted, NodeReported,
                 AttemptWithdrawn, AttemptEnded, ShardEnded, ProblemFound, RunStopping, RunEnded,
                 NodeChanged, Quarantined, AttemptWaits, AttemptBegan, AttemptDiscounted,
                 VerdictPending, RunResumed, Drained, ShardSplit, AttemptFailing, EditsSeen,
                 PartSkipped, PlainRunOwed, ServerChanged, ShardAttributed, SliceFinished>;

struct Entry {
  Duration at{};  // Since the run began.
  Event event;

  COORD_FIELDS(at, event)
};

}  // namespace coord
