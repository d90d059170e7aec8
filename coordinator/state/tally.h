// From the shards' verdicts to the run's.
#pragma once

#include <array>

#include "coordinator/state/state.h"

namespace coord {

bool finds_shards(const ShardSpec& spec);

// Tests, and the discoveries that failed or never ran: those stand for the shards they hid.
bool is_reported(const Shard& shard);

Outcome outcome_of(const Shard& shard);

// True for a failure that counts against the run.
bool fails_run(const Shard& shard);

// The most urgent label among its failures that `known_failures` doesn't list. None without any.
std::optional<Label> label_of(const Shard& shard);

class CaseCounts {
 public:
  void add(const std::vector<Case>& cases);
  // Its final cases. Returns how many these are.
  std::size_t add(const Shard& shard);
  std::size_t operator[](CaseOutcome outcome) const {
    return counts_.at(static_cast<std::size_t>(outcome));
  }

 private:
  std::array<std::size_t, enum_names(CaseOutcome{}).size()> counts_{};
};

// A suite whose shards are all green may still have tested nothing, or less than it promises.
std::optional<Problem> check_suite(const State& state, const std::string& name, SuiteRules rules,
                                   const std::vector<ShardIndex>& shards);

// The same for each of the run's suites, when every shard has its verdict.
std::vector<Problem> check_suites(const State& state,
                                  const std::map<std::string, SuiteRules>& suites);

// A stop kept some shard from running. If the stop came after the last shard, the run still gets
// its last checks.
bool was_cut_short(const State& state);

RunOutcome run_outcome(const State& state);

// `signal` is the one that cancelled the run, if any did.
int exit_code(const State& state, RunOutcome outcome, int signal);

}  // namespace coord
