// A launcher: how the ranks of an attempt come to run. A new one is a file here.
#pragma once

#include <memory>

#include "agent/process/attempt_context.h"
#include "common/model/messages.h"
#include "common/os/poller.h"

namespace coord {

struct RankEnd {
  std::optional<ExitStatus> exit;
  bool was_cut = false;  // It was told to end, or never began.
};

class RankLauncher {
 public:
  struct Process {
    Launch launch;
    std::optional<int> rank;  // None for the only process, and for a launcher's own.
  };
  struct Listener {
    std::function<void(StartDaemon)> wants_daemon;
    std::function<void(int rank, ExitStatus)> rank_ended;
  };

  virtual ~RankLauncher() = default;

  // Takes this node's ranks, by their global numbers.
  virtual Result<> prepare(std::map<int, Launch> ranks) = 0;
  // What Stage::Main runs on this node.
  [[nodiscard]] virtual std::vector<Process> main() const = 0;
  // For a rank that wasn't seen to end by itself. `known` is what the keeper said of it.
  [[nodiscard]] virtual RankEnd end_of(int /*rank*/, const RankEnd& known) const { return known; }

  // For a launcher that has a daemon on each node, and starts the ranks itself.
  virtual void watch(Poller& /*poller*/, const Listener& /*listener*/) {}
  [[nodiscard]] virtual Launch daemon(const std::string& /*script*/) const { return {}; }
};

// `context` must outlive it.
std::unique_ptr<RankLauncher> make_launcher(const AttemptContext& context);

std::unique_ptr<RankLauncher> mpi_starter(const AttemptContext& context);

}  // namespace coord
