// What the coordinator and an agent say to each other. The link delivers each message once and in
// order, but one may be about an attempt that has ended meanwhile.
//
//   joining      see joining.h
//   one node     ◀ Assign   FileChunk… ▶  Report ▶
//   more nodes   ◀ Assign  Reserved ▶ (each in turn)  ◀ Begin (all)
//                StartDaemon (head ▶ other)   Report (any) ▶  ◀ Stop (the rest)  Report ▶
//                Alarm (any ▶ the rest), at any time after Begin
//   shared node  ◀ Assign   Status ▶  Waiting ▶  …  Reserved ▶
//   a failure    Failing ▶   (◀ Failing  Failing ▶ for each other node)   …  Report ▶
//   a server     ◀ Assign   Serving ▶  …  ◀ Stop   Serving (no longer) ▶  Report ▶
//   artifacts    ArtifactSizes ▶  ◀ ArtifactRoom   FileChunk… ▶  Report ▶
#pragma once

#include <variant>

#include "common/model/attempt.h"
#include "common/model/gpu_sample.h"
#include "common/model/joining.h"

namespace coord {

// How long a process has between SIGTERM and SIGKILL. After a signal, a run has 5 s in all.
inline constexpr Duration kGrace = std::chrono::seconds(5);
inline constexpr Duration kCancelGrace = std::chrono::seconds(2);

// The raw bytes that come with it are the task's input.
struct Assign {
  static constexpr std::string_view kType = "assign";
  Assignment assignment;
  COORD_FIELDS(assignment)
};

// Sent whenever it changes, and before any message that follows from the change.
struct Status {
  static constexpr std::string_view kType = "status";
  NodeStatus status;
  COORD_FIELDS(status)
};

// The attempt queues behind another run.
struct Waiting {
  static constexpr std::string_view kType = "waiting";
  AttemptId attempt = 0;
  std::string reason;
  COORD_FIELDS(attempt, reason)
};

// For the head's `idle_timeout`: another of the attempt's nodes had output.
struct Active {
  static constexpr std::string_view kType = "active";
  AttemptId attempt = 0;
  COORD_FIELDS(attempt)
};

// The coordinator passes it on to the attempt's other nodes.
struct Alarm {
  static constexpr std::string_view kType = "alarm";
  enum class Kind {
    RankFailed,  // The other ranks have a short grace.
    Hung,        // Every node takes stacks.
    HeadEnded,   // The workers are no longer needed.
    // Each node says these once, and goes on when all have.
    Ready,       // Its `before` has passed.
    Inspected,   // It has its stacks.
    RanksEnded,  // All of its ranks have ended.
  };
  AttemptId attempt = 0;
  Kind kind = Kind::RankFailed;
  bool is_for_case = false;  // With Hung: it was `case_timeout`.
  COORD_FIELDS(attempt, kind, is_for_case)
};
COORD_ENUM_NAMES(Alarm::Kind, "rank_failed", "hung", "head_ended", "ready", "inspected",
                 "ranks_ended")

struct Reserved {
  static constexpr std::string_view kType = "reserved";
  AttemptId attempt = 0;
  std::vector<int> ports;
  COORD_FIELDS(attempt, ports)
};

// A server is ready for its shards, or is so no longer.
struct Serving {
  static constexpr std::string_view kType = "serving";
  AttemptId attempt = 0;
  bool is_up = false;
  std::vector<int> ports;
  COORD_FIELDS(attempt, is_up, ports)
};

struct Begin {
  static constexpr std::string_view kType = "begin";
  AttemptId attempt = 0;
  COORD_FIELDS(attempt)
};

// The launcher on the head wants its daemon on a node of the attempt.
struct StartDaemon {
  static constexpr std::string_view kType = "start_daemon";
  AttemptId attempt = 0;
  int seat = 0;
  std::string script;
  COORD_FIELDS(attempt, seat, script)
};

// From the mildest to the most pressing. Withdrawn means nothing to an attempt that has begun.
enum class StopKind { Withdrawn, PeerEnded, Cancelled, Hurried };
COORD_ENUM_NAMES(StopKind, "withdrawn", "peer_ended", "cancelled", "hurried")

struct Stop {
  static constexpr std::string_view kType = "stop";
  AttemptId attempt = 0;
  StopKind kind = StopKind::Cancelled;
  bool ends_upload = false;  // Artifacts that aren't sent in a moment are left out.
  COORD_FIELDS(attempt, kind, ends_upload)
};

// Asks for room for an attempt's artifacts.
struct ArtifactSizes {
  static constexpr std::string_view kType = "artifact_sizes";
  AttemptId attempt = 0;
  std::vector<std::uint64_t> sizes;  // The smallest first.
  COORD_FIELDS(attempt, sizes)
};

struct ArtifactRoom {
  static constexpr std::string_view kType = "artifact_room";
  AttemptId attempt = 0;
  std::size_t files = 0;  // So many of them, from the first.
  std::string reason;     // Why not more.
  COORD_FIELDS(attempt, files, reason)
};

// The raw bytes that come with it are appended to a file in the attempt's log folder.
struct FileChunk {
  static constexpr std::string_view kType = "file_chunk";
  AttemptId attempt = 0;
  std::string path;
  COORD_FIELDS(attempt, path)
};

// An attempt has failed, but goes on. It says so at once, so that the failure outlasts a loss of
// its nodes. Each other node gets it and sends it back, which shows that the failure didn't follow
// from the loss of that node.
struct Failing {
  static constexpr std::string_view kType = "failing";
  AttemptId attempt = 0;
  Case first;  // Without an id where the test failed as a whole.
  Outcome outcome = Outcome::Failed;
  bool uses_libraries = false;  // As in Account.
  COORD_FIELDS(attempt, first, outcome, uses_libraries)
};

// The attempt's processes on this node are gone, and its files are sent.
struct Report {
  static constexpr std::string_view kType = "report";
  AttemptId attempt = 0;
  NodeReport report;
  COORD_FIELDS(attempt, report)
};

using Message = std::variant<Hello, Welcome, Reject, Join, Leave, Farewell, Assign, Reserved, Begin,
                             StartDaemon, Stop, FileChunk, Report, Status, Waiting, Active, Alarm,
                             Fetch, Delivery, HookOutput, TearDown, TornDown, Failing, Notice,
                             ArtifactSizes, ArtifactRoom, Serving>;

// The attempt that a message is about, or 0.
AttemptId attempt_of(const Message& message);

}  // namespace coord
