// One of an attempt's ranks on this node: its framework, and how it ended.
#pragma once

#include "agent/frameworks/runner.h"
#include "agent/launchers/rank_launcher.h"
#include "agent/process/pattern_scanner.h"

namespace coord {

class Rank {
 public:
  Rank(int number, std::unique_ptr<Runner> runner, bool has_peers);

  void on_output(std::string_view bytes);
  // Judges the rank at once, since others may be waiting for it. Returns whether it was green.
  bool ended_itself(ExitStatus exit, bool after_alarm);
  void was_ended(ExitStatus exit) { report_.exit = exit; }
  // `end` is ignored if `ended_itself` has judged the rank already. May block.
  RankReport conclude(const RankEnd& end, const NodeReport& node, const ShardSpec& spec);

  [[nodiscard]] const std::optional<ExitStatus>& exit() const { return report_.exit; }
  [[nodiscard]] Runner& runner() const { return *runner_; }
  // These two are for a rank that has ended by itself and failed. The failure has no id if no case
  // is to blame. There is no failure if the rank ran to its end and `counts` rejects them all.
  [[nodiscard]] Outcome outcome() const {
    return std::max(report_.account.outcome, Outcome::Failed);
  }
  [[nodiscard]] std::optional<Case> first_failure(const CaseFilter& counts) const;

 private:
  std::unique_ptr<Runner> runner_;
  PatternScanner lost_peer_;
  RankReport report_;
};

}  // namespace coord
