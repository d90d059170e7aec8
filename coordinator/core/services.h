// The servers that shards name as their `service`: when a copy starts and stops, which one a shard
// gets, and what the death of one means. Each copy is a task.
#pragma once
#include "coordinator/core/attempts.h"
#include "coordinator/schedule/estimates.h"
#include "coordinator/schedule/placement.h"

namespace coord {

class Services {
 public:
  // After a `resume`, it reports each death of a server that has not been reported yet.
  Services(Recorder& run, Attempts& attempts);

  // Call it before the scheduler, which then drops the shards that will get no server.
  void bury_ended();

  // What waits when all that fits has started.
  struct Outlook {
    const Queue& queue;
    const Estimates& estimates;
    bool is_at_rest = false;  // Nothing runs or waits, and nothing will by itself.
  };
  // Stops the copies that no shard needs. Returns a copy to start, which must be the next shard
  // that is added.
  std::optional<ShardSpec> review(const Outlook& outlook);

  // The attempts of the copies that could take one more client.
  [[nodiscard]] std::vector<const Attempt*> open_to_clients(const std::string& key) const;
  // Once no more copies will start: the verdict of the shards that still wait. Otherwise null.
  [[nodiscard]] const Judgement* verdict_without(const std::string& key) const;
  // For a copy that is to start: the nodes where it would leave some client no GPUs.
  [[nodiscard]] std::set<Hardware> barred_to(ShardIndex server) const;
  [[nodiscard]] std::set<Hardware> held_gpus() const;

 private:
  struct Service {
    std::vector<ShardIndex> users;  // Shards that have ended are taken off the back.
    std::string name;               // The entry of the matrix that has it, or else the suite.
    int clients = 1;                // For each copy, at a time.
    int client_gpus = 0;            // The most that one of them needs.
    bool is_soft = true;            // All are `soft_fail`.
    bool is_exclusive = false;
    std::set<ShardIndex> copies;  // Until they end, or are told to.
    int unasked_ends = 0;
    bool takes_more_copies = true;
    std::optional<Duration> start_up;
    std::optional<Judgement> given_up;
  };

  void meet_new_shards();
  void bury(Service& service, const Shard& copy);
  void tell_death(const Shard& copy, bool is_soft);
  void stop_idle_copies(Service& service, const Backlog* backlog, const Outlook& outlook);
  [[nodiscard]] bool is_usable(const Attempt& server) const;
  // Null if it has none.
  [[nodiscard]] const Attempt* running_attempt(ShardIndex copy) const;
  [[nodiscard]] Duration work_in(const Backlog& backlog, const Estimates& estimates) const;
  [[nodiscard]] bool gains_from_copy(const Service& service, const Backlog& backlog,
                                     const Outlook& outlook) const;

  Recorder& run_;
  const State& state_;
  Attempts& attempts_;
  std::map<std::string, Service> services_;  // By key.
  std::set<ShardIndex> stopped_;             // Told to stop, but they may die first.
  ShardIndex shards_met_ = 0;
};

}  // namespace coord
