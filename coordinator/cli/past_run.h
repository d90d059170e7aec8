// A run directory as something to read. It may come from anywhere, so it is not trusted.
#pragma once

#include <optional>

#include "common/os/files.h"
#include "coordinator/state/state.h"

namespace coord {

struct PastRun {
  fs::path folder;  // Without symbolic links.
  State state;
  // Keeps a coordinator from taking the run. Empty if a coordinator has the run already.
  Fd lock;
  bool is_live = false;

  // `given` is RUN of the command line, and may be empty.
  static Result<PastRun> open(const std::string& given);
  // Counts the failures whose hardware was still to be checked. `open` calls it unless the run is
  // live.
  void accept_pending_verdicts();
  // coord makes no links, and a link could lead out of the run directory.
  [[nodiscard]] Result<> refuse_links() const;
};

// `[RUN] SHARD`.
struct ShardAddress {
  std::string run;
  std::string shard;

  // A single word names the shard, unless it is a run directory.
  [[nodiscard]] ShardAddress settled() const;
};

// By its id, by the id of one of its cases, or by a part of its id that no other has.
Result<const Shard*> find_shard(const State& state, const std::string& name);
// The attempt with this number. By default the one that explains a failure, or else the last.
Result<const Attempt*> choose_attempt(const Shard& shard, std::optional<int> number);

}  // namespace coord
