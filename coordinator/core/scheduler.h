// The work that waits for hardware. The scheduler starts what fits, drops what can never fit, and
// says why the rest waits.
#pragma once

#include "coordinator/core/attempts.h"
#include "coordinator/core/services.h"
#include "coordinator/core/triage.h"
#include "coordinator/schedule/estimates.h"
#include "coordinator/schedule/packing.h"
#include "coordinator/schedule/pair_backlog.h"
#include "coordinator/schedule/reservations.h"

namespace coord {

// What the shell knows about the nodes.
enum class Roster {
  Gathering,  // Too few have joined to begin.
  Open,       // More may join, so a shard that doesn't fit waits.
  Final,
};

// Why some shards that don't run wait.
struct Wait {
  ShardIndex first = 0;
  std::size_t count = 0;
  std::string reason;
};

// Work that leaves the queue without an attempt.
struct Departure {
  enum class Kind {
    Expands,  // It only waited for the nodes to join.
    Excused,  // Its part is skipped.
    Dropped,
    Failed,  // Its service never got ready.
  };
  Kind kind = Kind::Dropped;
  ShardIndex shard = 0;
  std::string reason;
  int part = 0;  // If it is Excused.
};

class Scheduler {
 public:
  using OnDeparture = std::function<void(const Departure&)>;

  // An attempt whose node never reported may still run, so its locks are held until
  // `earlier_tests_end`.
  Scheduler(Recorder& run, Attempts& attempts, const Triage& triage, const Services& services,
            Duration earlier_tests_end);

  void set_roster(Roster roster) { roster_ = roster; }
  [[nodiscard]] Roster roster() const { return roster_; }
  void expect(const ShardSpec& spec) { estimates_.add(spec); }
  // Takes each attempt that has been judged.
  void observe(const Attempt& ended);
  void enqueue(WorkItem work, Duration not_before = {});
  void hold_locks(const ShardSpec& spec, Duration until);

  // Brings the estimates up to date with the nodes. Call it before `start_what_fits`.
  void review_nodes();
  void start_what_fits(const OnDeparture& on_departure);
  // Takes out what a stop of the run ends.
  std::vector<WorkItem> remove_stopped();
  // Drops what waits for busy GPUs or other runs. `waited` starts the reason.
  void give_up_waiting(const std::string& waited, const OnDeparture& on_departure);

  [[nodiscard]] bool is_empty() const { return queue_.empty() && pairs_.size() == 0; }
  [[nodiscard]] std::optional<Duration> next_due() const { return queue_.next_due(); }
  [[nodiscard]] const Estimates& estimates() const { return estimates_; }
  [[nodiscard]] const Queue& queue() const { return queue_; }
  // What outside the run holds a shard up: a missing node, a busy GPU or another run.
  [[nodiscard]] std::optional<std::string> obstacle() const;
  [[nodiscard]] std::vector<Wait> waits() const;

 private:
  [[nodiscard]] Demand demand_for(const WorkItem& work) const;
  [[nodiscard]] const std::string* held_lock_of(const WorkItem& work) const;
  void push(WorkItem work, Duration not_before = {});
  void replan();
  bool start_if_room(const WorkItem& work, Reach reach, const std::set<Hardware>& barred,
                     bool is_reserved);
  bool start_at(const WorkItem& work, const Demand& demand, Leeway leeway, bool is_reserved,
                const Attempt* server = nullptr);
  bool start_as_guest(const WorkItem& work, const Demand& demand);
  [[nodiscard]] Demand demand_at_server(const WorkItem& work) const;
  [[nodiscard]] std::optional<std::string> busy_obstacle_to(const WorkItem& work) const;
  [[nodiscard]] Demand beside(const Attempt& server, const WorkItem& client) const;
  [[nodiscard]] std::optional<Departure> departure_if_unfit(const WorkItem& work) const;
  [[nodiscard]] std::optional<Departure> departure_if_unserved(const WorkItem& work) const;
  void move_waiting_attempts(const std::set<Hardware>& barred);
  [[nodiscard]] std::string reason_to_wait(const WorkItem& work) const;

  Recorder& run_;
  const State& state_;
  Attempts& attempts_;
  const Triage& triage_;
  const Services& services_;
  Roster roster_ = Roster::Gathering;
  Queue queue_;
  PairBacklog pairs_;
  Estimates estimates_;
  Packing packing_{state_, estimates_};
  Timetable timetable_;
  std::optional<std::uint64_t> node_changes_seen_;
  bool has_shared_node_ = false;
  std::optional<std::size_t> planned_for_;  // The length of the queue when its order was chosen.
  std::map<std::string, Duration> locks_held_until_;  // By attempts that were lost.
};

}  // namespace coord
