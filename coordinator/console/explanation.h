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
  std::string cases;  // A line for each failed case.
  AttemptFiles files;
  LogRules rules;
  std::vector<Clues> clues;  // None if all that failed is known.
  std::string shown_folder;  // Empty if the folder isn't kept.
};

FailedAttempt failed_attempt(const State& state, const fs::path& run_folder, const Shard& shard,
                             const Attempt& attempt);

class Explainer {
 public:
  // It shows the output of only so many attempts with one cause.
  Explainer(Style style, CiLog ci, std::size_t times_in_full)
      : style_(style), ci_(std::move(ci)), times_in_full_(times_in_full) {}

  // Reads the attempt's folder, so it may block.
  std::string explain(const FailedAttempt& failure);

 private:
  struct Shown {
    std::string first_shard;
    std::size_t times = 0;
  };

  // Lines that name its causes, if each of them has been shown often enough.
  std::optional<std::string> name_causes(const FailedAttempt& failure);

  Style style_;
  CiLog ci_;
  std::size_t times_in_full_;
  std::map<std::string, Shown> shown_;  // By the key of a symptom.
};

}  // namespace coord
