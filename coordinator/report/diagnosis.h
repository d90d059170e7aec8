// What coord makes of a failed attempt's files, across its ranks and nodes.
#pragma once

#include "coordinator/store/layout.h"

namespace coord {

inline constexpr std::string_view kDiagnosisFile = "diagnosis.txt";

// What it takes to read an attempt's folder. It owns its data, so a worker can have it.
struct AttemptFiles {
  fs::path folder;
  std::size_t seats = 1;
  std::vector<int> rank_logs;
  bool logs_are_by_node = false;
  std::map<int, int> exit_codes;    // Of the ranks that ended by themselves.
  std::optional<int> first_failed;  // Only where there are several ranks.
  std::vector<unsigned> xids;
};

AttemptFiles files_of(const fs::path& run_folder, const Shard& shard, const Attempt& attempt);

struct Diagnosis {
  Strings findings;  // A line each: where the ranks of a hang are, faults of the set-up, Xids.
  std::string stacks;
  std::string nccl_warnings;

  // Empty if there is nothing to say.
  [[nodiscard]] std::string text() const;
};

// Reads the folder, so it may block.
Diagnosis diagnose(const AttemptFiles& files);

// Puts a kDiagnosisFile into the folder of each failed attempt about which there is something to
// say.
Result<> write_diagnoses(const State& state, const fs::path& run_folder);

}  // namespace coord
