// The variables that nodes get from the coordinator's environment, and the border that keeps the
// secrets among them out of the run's state, from which all files and the console are made.
//
// On the way in, prose is masked and names get aliases. On the way out, to an agent or to the
// planner, the names are restored. So what runs is what would run without `secrets`.
#pragma once

#include "common/model/messages.h"
#include "common/os/process.h"
#include "coordinator/state/state.h"
#include "coordinator/workspace/secret_values.h"

namespace coord {

// `pass_env` and `secrets`. Fails if a secret is missing.
Result<Environment> passed_variables(const NodeRules& rules, const Environment& own);

class Secrets : public SecretValues {
 public:
  Secrets() = default;
  Secrets(const NodeRules& rules, const Environment& passed);
  // Those of them that this process has in its environment.
  static Secrets at_hand(const NodeRules& rules);

  // Every text in a node's message that could reach a report.
  void hide_in(Message& message, const State& state) const;
  void hide_in(Batch& batch) const;
  void hide_in(Problem& problem) const;
  // So that its ids are those of the run's shards.
  void hide_in(Baseline& baseline) const;
  // For the journal's copy: the run itself needs these paths as they are.
  void hide_in(RunStarted& run) const;

  void restore_in(Message& message) const;
  void restore_in(ShardSpec& spec) const;
  void restore_in(Findings& findings) const;
  void restore_in(RunStarted& run) const;

 private:
  void hide_in(NodeReport& report, const ShardSpec& spec) const;
  void hide_in(ShardSpec& spec) const;
};

}  // namespace coord
