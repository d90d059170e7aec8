// The journal's events. The state of a run changes by these alone.
#pragma once

#include <variant>

#include "common/model/coverage.h"
#include "common/model/judge.h"
#include "common/model/run_rules.h"

namespace coord {

// Both count from 0, in the order of joining.
using NodeIndex = std::uint32_t;
using ShardIndex = std::uint32_t;

// What an attempt holds on one node.
struct Seat {
  NodeIndex node = 0;
  std::vector<int> gpus;  // Places in the node's inventory.
  int cpus = 0;
  int share = kWholeGpu;

  bool operator==(const Seat&) const = default;
  COORD_FIELDS(node, gpus, cpus, share)
};

// What an attempt is for. A shard's parts, such as its repeats, may run side by side. Each retry of
// a part is a new round; a round goes on after a crash or a lost node.
struct Turn {
  ShardIndex shard = 0;
  int part = 0;
  int round = 0;
  Strings only_cases;

  COORD_FIELDS(shard, part, round, only_cases)
};

struct RunOptions {
  int repeat = 1;
  int max_failures = 0;  // 0: no limit.
  std::optional<Duration> deadline;
  bool allow_unfit = false;
  MetricOptions metrics;
  CoverageOptions coverage;

  COORD_FIELDS(repeat, max_failures, deadline, allow_unfit, metrics, coverage)
};

enum class StopCause { MaxFailures, Deadline, Trouble, Signal };
COORD_ENUM_NAMES(StopCause, "max_failures", "deadline", "trouble", "signal")

struct RunStarted {
  static constexpr std::string_view kType = "run_started";
  int version = 0;  // Of the journal's format.
  std::string coord_version;
  std::string manifest;
  std::string started_at;  // UTC, in ISO 8601.
  RunRules rules;
  RunOptions options;
  COORD_FIELDS(version, coord_version, manifest, started_at, rules, options)
};

struct NodeJoined {
  static constexpr std::string_view kType = "node_joined";
  NodeInfo node;
  COORD_FIELDS(node)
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
  COORD_FIELDS(node, gpu, evidence)
};

struct ShardAdded {
  static constexpr std::string_view kType = "shard_added";
  ShardSpec spec;
  COORD_FIELDS(spec)
};

struct AttemptStarted {
  static constexpr std::string_view kType = "attempt_started";
  AttemptId attempt = 0;
  int number = 0;
  Turn turn;
  std::vector<Seat> seats;
  COORD_FIELDS(attempt, number, turn, seats)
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
  Turn turn;  // Without its cases.
  Judgement judgement;
  COORD_FIELDS(attempt, turn, judgement)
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
  COORD_FIELDS(problem)
};

struct RunStopping {
  static constexpr std::string_view kType = "run_stopping";
  StopCause cause = StopCause::Signal;
  std::string reason;
  COORD_FIELDS(cause, reason)
};

struct RunEnded {
  static constexpr std::string_view kType = "run_ended";
  RunOutcome outcome = RunOutcome::Incomplete;
  std::optional<CoverageSummary> coverage;
  COORD_FIELDS(outcome, coverage)
};

using Event = std::variant<RunStarted, NodeJoined, NodeLost, ShardAdded, AttemptStarted,
                           NodeReported, AttemptWithdrawn, AttemptEnded, ShardEnded, ProblemFound,
                           RunStopping, RunEnded, NodeChanged, Quarantined, AttemptWaits,
                           AttemptBegan, AttemptDiscounted, VerdictPending>;

struct Entry {
  Duration at{};  // Since the run began.
  Event event;

  COORD_FIELDS(at, event)
};

}  // namespace coord
