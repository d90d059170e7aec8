#include "agent/launchers/rank_launcher.h"

namespace coord {
namespace {

// The keeper starts each of this node's ranks.
class DirectStarter final : public RankLauncher {
 public:
  explicit DirectStarter(bool has_ranks) : has_ranks_(has_ranks) {}

  Result<> prepare(std::map<int, Launch> ranks) override {
    for (auto& [rank, launch] : ranks)
      processes_.push_back({std::move(launch), has_ranks_ ? std::optional(rank) : std::nullopt});
    return {};
  }
  [[nodiscard]] std::vector<Process> main() const override { return processes_; }

 private:
  bool has_ranks_;
  std::vector<Process> processes_;
};

}  // namespace

std::unique_ptr<RankLauncher> make_launcher(const AttemptContext& context) {
  switch (context.spec().launcher) {
    case Launcher::Mpi: return mpi_starter(context);
    case Launcher::PerRank:
    case Launcher::PerNode: return std::make_unique<DirectStarter>(true);
    case Launcher::None: break;
  }
  return std::make_unique<DirectStarter>(false);
}

}  // namespace coord
