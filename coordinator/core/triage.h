// Decides whether hardware is to blame for failures: it runs controls on suspects, quarantines
// them, and discounts the attempts that failed there.
#pragma once

#include "coordinator/core/recorder.h"
#include "coordinator/core/streaks.h"

namespace coord {

class Triage {
 public:
  // Recalls the failures in the state that have no verdict yet.
  explicit Triage(Recorder& run);

  // Takes each attempt that has been judged.
  void observe(const Attempt& attempt);
  // Takes the report of each attempt's first node.
  void count_refusal(NodeIndex node, const NodeReport& report);
  // Call it when a node has joined again.
  void follow_nodes();

  // The trials to begin now.
  std::vector<Trial> open_trials() { return streaks_.open_trials(state_); }
  // Returns its control, which must be the next shard that is added.
  ShardSpec begin(Trial trial);
  struct Finding {
    std::optional<Trial> goes_on;
    std::vector<ShardIndex> discounted;
  };
  Finding end_control(ShardIndex control);
  // No more evidence will come.
  void close_all() { streaks_.close_all(); }
  // The shards about which doubt has ended since the last call.
  std::vector<ShardIndex> take_cleared() { return streaks_.take_cleared(); }
  // So that the results name a node that never came back from a shortage.
  void quarantine_short_nodes();

  // A failure of this shard may yet turn out to be the hardware's.
  [[nodiscard]] bool doubts(ShardIndex shard) const { return streaks_.doubts(shard); }
  // For an attempt that has failed: its hardware is quarantined, or about to get a control.
  [[nodiscard]] bool might_excuse(const Attempt& attempt) const;
  [[nodiscard]] bool has_trials() const { return !trials_.empty(); }
  // After a `resume`: a node that a control would need, and that has not joined again. May be null.
  [[nodiscard]] const Node* awaited_node() const;
  // The suspects that are on trial.
  [[nodiscard]] const std::set<Hardware>& paused() const { return streaks_.paused(); }
  [[nodiscard]] const std::map<Hardware, int>& strikes() const { return streaks_.strikes(); }
  // For a control: the hardware that it keeps off, so that its failure points at one suspect.
  [[nodiscard]] std::optional<std::set<Hardware>> barred_to_control(ShardIndex shard) const;

 private:
  void recall_streaks();
  void discount_if_quarantined(const Attempt& attempt);
  std::vector<ShardIndex> convict(Hardware suspect, const std::string& evidence);

  Recorder& run_;
  const State& state_;
  Streaks streaks_;
  std::map<ShardIndex, Trial> trials_;  // By their controls.
  std::map<NodeIndex, int> refusals_;
};

}  // namespace coord
