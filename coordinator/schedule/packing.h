// For `gpu_memory`: decides whether one more shard on a GPU would shorten the run, and in which
// order such shards start.
#pragma once
#include "coordinator/schedule/placement.h"
#include "coordinator/schedule/queue.h"
#include "coordinator/state/crowding.h"

namespace coord {

class Estimates;

class Packing {
 public:
  Packing(const State& state, const Estimates& estimates)
      : state_(state), estimates_(estimates), suites_(crowding_in(state)) {}

  // Takes each attempt that has been judged.
  void observe(const Attempt& ended);
  // Call it whenever the queue's order is chosen anew.
  void replan(Queue& queue, Duration now);

  // For a GPU that has tenants, and room for this one.
  [[nodiscard]] bool may_join(const WorkItem& work, Hardware gpu) const;

 private:
  [[nodiscard]] bool is_cheap_try(Hardware place, Duration in_turn) const;
  [[nodiscard]] Duration time_of(const WorkItem& work) const;
  [[nodiscard]] std::vector<Hardware> usable_gpus() const;
  [[nodiscard]] Duration time_on_whole_gpus(const std::vector<WorkItem>& waiting,
                                            const std::vector<Hardware>& gpus) const;
  void arrange(Queue& queue, const std::vector<WorkItem>& waiting,
               const std::vector<Hardware>& gpus, Duration now) const;

  const State& state_;
  const Estimates& estimates_;
  std::map<std::string, Crowding> suites_;
  Duration whole_time_{};  // What the run would take if no GPU were shared.
};

}  // namespace coord
