// The lines that the console prints under a failure.
#pragma once

#include "coordinator/console/ci_log.h"
#include "coordinator/report/causes.h"
#include "coordinator/report/diagnosis.h"
#include "coordinator/report/style.h"

namespace coord {

// It owns its data, so a worker can have it.
struct FailedAttempt {
  std::string shard;
  std::string cases;  // Lines on those that failed.
  AttemptFiles files;
  LogRules rules;
  Clues clues;
  std::string shown_folder;  // Empty: it isn't kept.
};

FailedAttempt failed_attempt(const State& state, const fs::path& run_folder, const Shard& shard,
                             const Attempt& attempt);

class Explainer {
 public:
  // A brief one shows the output of only the first shard with each cause.
  Explainer(Style style, CiLog ci, bool is_brief)
      : style_(style), ci_(std::move(ci)), is_brief_(is_brief) {}

  // Reads the attempt's folder, so it may block.
  std::string explain(const FailedAttempt& failure);

 private:
  Style style_;
  CiLog ci_;
  bool is_brief_;
  std::map<std::string, std::string> first_shards_;  // By the key of their symptom.
};

}  // namespace coord
