// What surrounds an attempt's processes on one node: its folders, ports, frameworks, output and
// files.
#pragma once

#include "agent/core/case_timer.h"
#include "agent/core/lifecycle.h"

namespace coord {

struct RankFailure {
  Case first;  // Without an id if no case is to blame.
  Outcome outcome = Outcome::Failed;
};

// What a hang report has besides the attempt's own stacks.
struct HangNotes {
  std::string gpu_state;
  std::string server_stacks;
};

class Harness {
 public:
  virtual ~Harness() = default;

  // These may be slow, so each answers later, by calling the AttemptMachine.
  virtual void reserve() = 0;       // Folders and ports. The answer is `reserved`.
  virtual void prepare() = 0;       // Frameworks and the launcher. The answer is `prepared`.
  virtual void plan_harvest() = 0;  // The answer is `harvest_planned`.
  // Adds the frameworks' accounts to the report. The answer is `concluded`.
  virtual void conclude(Collect order, HangNotes notes) = 0;

  virtual Result<Prepared> open_output() = 0;
  // Reads what has been written so far.
  virtual void drain_output() = 0;
  // Whether there has been output since the last call.
  virtual bool has_printed() = 0;
  // Both return those of the shard's patterns that the output has held.
  virtual Strings matched() = 0;
  virtual Strings close_output() = 0;

  // Whether the rank is on this node, and is not known to have exited.
  virtual bool runs_rank(int rank) = 0;
  // For a rank that has ended by itself: what its framework makes of that. None if it is green.
  virtual std::optional<RankFailure> judge_rank(int rank, ExitStatus exit, bool after_alarm) = 0;
  // For a rank that was told to end.
  virtual void note_exit(int rank, ExitStatus exit) = 0;
  // Both are of the ranks that still run. A known failure is passed over.
  virtual std::optional<Case> failed_case() = 0;
  virtual std::vector<RunningCase> running_cases() { return {}; }
  // What Account::uses_libraries would say now.
  virtual bool uses_libraries() { return false; }
  // Of a server: the end of its log, and what the last Stage::Inspect found.
  virtual std::string log_end() { return {}; }
  virtual std::string take_stacks() { return {}; }

  virtual void admit_artifacts(const ArtifactRoom& room) = 0;
  // Sends as much of its files as the link takes, and no more artifacts if it `is_late`. Once all
  // have gone, it returns the warnings about those that were left out.
  virtual std::optional<Strings> upload(bool is_late) = 0;
};

}  // namespace coord
