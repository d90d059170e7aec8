// A run directory as something to read. It may come from anywhere, so it is not trusted.
#pragma once

#include <optional>

#include "common/os/files.h"
#include "coordinator/state/state.h"

namespace coord {

struct PastRun {
  fs::path folder;  // Without symbolic links.
  State state;
  // Empty while a coordinator has the run. Otherwise it keeps one from taking it.
  Fd lock;
  bool is_live = false;

  // `given` is RUN of the command line, and may be empty.
  static Result<PastRun> open(const std::string& given);
  // A failure whose hardware was still to be checked counts. `open` does so unless the run is live.
  void accept_pending_verdicts();
  // coord makes none, and one could lead out of the run directory.
  [[nodiscard]] Result<> refuse_links() const;
};

// `[RUN] SHARD`.
struct ShardAddress {
  std::string run;
  std::string shard;

  // With one word, that is the shard, unless it is a run directory.
  [[nodiscard]] ShardAddress settled() const;
};

// By its id, by the id of one of its cases, or by a part of its id that no other has.
Result<const Shard*> find_shard(const State& state, const std::string& name);
// The one with this number. By default the one that explains a failure, or else the last.
Result<const Attempt*> choose_attempt(const Shard& shard, std::optional<int> number);

}  // namespace coord
