// The attempts that run. This class gets an attempt's nodes ready one after the other, relays
// messages between them, and judges the attempt when all of them have reported.
#pragma once

#include "coordinator/core/recorder.h"

namespace coord {

// A node refused it, so it never was an attempt.
struct Withdrawn {
  WorkItem work;
  std::string fault;     // Empty if its GPUs were busy, or it was asked to give up its place.
  std::string given_up;  // If set, why the work is not queued again.
};

struct Judged {
  const Attempt* attempt = nullptr;
};

struct ClosedAttempt {
  std::variant<Withdrawn, Judged> end;
  ShardIndex shard = 0;
  std::optional<Duration> lives_until;  // For its processes on a node that was lost.
};

class Attempts {
 public:
  // Attempts that the state has running are from before a `resume`, and end here.
  explicit Attempts(Recorder& run);

  const Attempt& start(const WorkItem& work, std::vector<Seat> seats,
                       std::optional<ShardIndex> server = std::nullopt);
  // Any message about an attempt but its Report.
  void receive(NodeIndex from, Message message);
  // `hold` is how long its processes may still live on that node.
  std::optional<ClosedAttempt> report(AttemptId id, std::size_t seat, NodeReport report,
                                      Duration hold);
  void stop(AttemptId id, StopKind kind);
  // Stops an attempt, which is not queued again if it had yet to begin.
  void give_up(AttemptId id, std::string reason, StopKind kind = StopKind::Withdrawn);
  [[nodiscard]] bool is_stopped(AttemptId id) const { return musters_.at(id).stopped; }

 private:
  // What the journal doesn't have of a running attempt.
  struct Muster {
    std::size_t assigned = 1;
    std::size_t reserved = 0;
    std::vector<int> ports;
    bool stopped = false;
    std::string given_up;
    std::optional<Duration> lives_until;
    std::optional<Failing> failing;
    std::set<std::size_t> witnesses;  // The seats that were alive when they heard of `failing`.
  };

  void assign(const Attempt& attempt, std::size_t seat, const std::vector<int>& ports);
  void on_reserved(const Attempt& attempt, std::size_t seat, const std::vector<int>& ports);
  void on_failing(const Attempt& attempt, std::size_t seat, Failing failing);
  void tell_others(const Attempt& attempt, std::size_t seat, const Message& message);
  void record_failure_if_witnessed(const Attempt& attempt);
  ClosedAttempt close(const Attempt& attempt);
  void end(const Attempt& attempt);

  Recorder& run_;
  const State& state_;
  std::map<AttemptId, Muster> musters_;
};

}  // namespace coord
