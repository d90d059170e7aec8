// A launcher: how the ranks of an attempt come to run. A new one is a file here.
#pragma once

#include <memory>

#include "agent/process/site.h"
#include "common/model/messages.h"
#include "common/os/poller.h"

namespace coord {

struct RankEnd {
  std::optional<ExitStatus> exit;
  bool was_cut = false;  // It was told to end, or never began.
};

class Starter {
 public:
  virtual ~Starter() = default;

  // Takes this node's ranks, by their global numbers.
  virtual Result<> prepare(const std::map<int, Launch>& ranks) = 0;
  // What the head runs.
  [[nodiscard]] virtual Launch main() const = 0;
  // `main` is how that ended, on the head.
  [[nodiscard]] virtual RankEnd end_of(int rank, const RankEnd& main) const = 0;

  // For a launcher that has a daemon on each node.
  virtual void watch(Poller& /*poller*/, const std::function<void(StartDaemon)>& /*on_request*/) {}
  [[nodiscard]] virtual Launch daemon(const std::string& /*script*/) const { return {}; }
};

// `site` must outlive it.
std::unique_ptr<Starter> make_starter(const Site& site);

std::unique_ptr<Starter> mpi_starter(const Site& site);

}  // namespace coord
