// What a node is asked to run, and what it reports back.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/model/findings.h"
#include "common/model/known_failures.h"
#include "common/model/node.h"
#include "common/model/outcome.h"
#include "common/model/shard.h"
#include "common/model/usage.h"

namespace coord {

// Unique in a run, and never 0. Users see an attempt's number within its shard instead.
using AttemptId = std::uint64_t;

struct Peer {
  std::string address;
  std::string network;
  std::string host;

  COORD_FIELDS(address, network, host)
};

// One node's share of an attempt.
struct Assignment {
  AttemptId attempt = 0;
  int number = 1;
  ShardSpec spec;
  // A case runs only if the next three all let it. `spec.case_globs` add to `only_cases`.
  Strings only_cases;              // Empty: all of them.
  Strings other_cases;             // These run in other parts.
  std::optional<CaseShare> share;  // Of a split shard.
  std::vector<Peer> peers;         // All of the attempt's nodes. The first is its head.
  int seat = 0;                    // This node's place among them.
  std::vector<Gpu> gpus;
  std::vector<int> ports;  // The head picks them, and the others are told.

  // Python's, for all processes of a run, so that parameters from a set keep their ids.
  std::uint32_t hash_seed = 1;
  KnownFailures known_failures;  // Those that hold for this shard.
  AttemptId server = 0;          // The attempt on this node that runs its service.

  COORD_FIELDS(attempt, number, spec, only_cases, peers, seat, gpus, ports, share, other_cases,
               hash_seed, known_failures, server)
};

struct Case {
  std::string id;
  CaseOutcome outcome = CaseOutcome::NotRun;
  Duration time{};
  std::string message;  // Why it failed, was skipped or didn't run, in a line.
  std::string details;  // Such as a traceback.

  bool ended_process = false;     // It failed by a crash or a timeout.
  bool is_skipped_unrun = false;  // A mark or its module skipped it, before any case had run.
  bool flaky = false;  // It passed after a failure, of which `message` and `details` then tell.
  std::string known;   // The reason of its entry in `known_failures`. Only the coordinator sets it.

  Strings more_messages;  // Of its further failures, as in a subtest or its teardown.

  [[nodiscard]] bool is_unexcused_failure() const {
    return outcome == CaseOutcome::Failed && known.empty();
  }

  COORD_FIELDS(id, outcome, time, message, details, ended_process, flaky, known, more_messages,
               is_skipped_unrun)
};

struct ExitStatus {
  int code = 0;  // After a signal, 128 plus its number, as a shell has it.
  int signal = 0;

  static ExitStatus from_wait_status(int status);
  // "exited with code 3", "was killed by SIGSEGV".
  [[nodiscard]] std::string describe() const;

  COORD_FIELDS(code, signal)
};

// What a framework makes of one process.
struct Account {
  Outcome outcome = Outcome::Failed;
  std::string reason;
  std::vector<Case> cases;

  // It failed, and for nothing but its failed cases: not in its collection, set-up or exit.
  bool blames_cases = false;

  bool knows_all_cases = true;  // Otherwise it broke off without a list, and more may be missing.

  bool warm = false;  // It was forked from a process that had done imports.
  // With `preload: auto`, that process had more than pytest's plugins.
  bool uses_libraries = false;

  COORD_FIELDS(outcome, reason, cases, blames_cases, knows_all_cases, warm, uses_libraries)
};

// A shard without a launcher has one rank.
struct RankReport {
  int rank = 0;
  std::optional<ExitStatus> exit;
  bool interrupted = false;  // It was ended, or never started, through no fault of its own.
  Account account;
  // With a launcher, if it ended by itself: when, in microseconds on its own node's wall clock.
  std::optional<std::int64_t> ended_at;
  bool after_alarm = false;  // By then its node knew that another rank had failed.
  bool lost_peer = false;    // Its output says that another rank had gone away.

  COORD_FIELDS(rank, exit, interrupted, account, ended_at, after_alarm, lost_peer)
};

enum class Ending {
  Finished,
  TimedOut,
  Cancelled,
  Refused,      // The node ran nothing. With a fault, it couldn't prepare.
  Lost,         // The node went away or ran short, or a GPU failed.
  NoContainer,  // The engine didn't start one. The fault has its words.
};
COORD_ENUM_NAMES(Ending, "finished", "timed_out", "cancelled", "refused", "lost", "no_container")

struct NodeReport : Usage {
  Ending ending = Ending::Finished;
  std::string fault;               // What kept the test from running, such as a failed `before`.
  std::string late_fault;          // What went wrong after it, such as a failed `after`.
  std::optional<ExitStatus> exit;  // Of the test's process, or of its launcher.
  std::vector<RankReport> ranks;
  Strings matched;    // Those of the shard's patterns that its output held.
  Strings leftovers;  // Processes that outlived the test, and were ended.
  Findings findings;
  bool fell_silent = false;  // It was `idle_timeout` that ended it.
  Strings warnings;
  Readings metrics;
  // A GPU's fault made it Lost, which excuses even a failure that was reported.
  bool blames_node = false;

  bool case_timed_out = false;  // It was `case_timeout` that ended it, on this node or another.
  Strings overdue_cases;        // Those on this node that took too long.
  bool lost_service = false;    // It was stopped because its server had ended.
  std::string log_end;          // Of a server, and of a failure on a GPU that may be shared.

  COORD_FIELDS(ending, fault, late_fault, exit, ranks, matched, leftovers, findings, fell_silent,
               peak_gpu_mib, warnings, metrics, blames_node, xids, case_timed_out, overdue_cases,
               gpu_load, peak_host_mib, lost_service, log_end)
};

// The files of an attempt, by their names in its log folder.
inline constexpr std::string_view kOutputLog = "output.log";
inline constexpr std::string_view kArtifactFolder = "out";
std::string rank_log_name(int rank);
std::string coverage_part_name(int seat);
std::string hang_report_name(int seat);
// Where a node's $COORD_OUT is kept.
std::string artifact_folder_name(int seat, std::size_t seats);

}  // namespace coord
