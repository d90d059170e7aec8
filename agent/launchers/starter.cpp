#include "agent/launchers/starter.h"

namespace coord {
namespace {

// No launcher: the one rank is the main process.
class DirectStarter final : public Starter {
 public:
  Result<> prepare(const std::map<int, Launch>& ranks) override {
    launch_ = ranks.begin()->second;
    return {};
  }
  [[nodiscard]] Launch main() const override { return launch_; }
  [[nodiscard]] RankEnd end_of(int /*rank*/, const RankEnd& main) const override { return main; }

 private:
  Launch launch_;
};

}  // namespace

std::unique_ptr<Starter> make_starter(const Site& site) {
  switch (site.spec().launcher) {
    case Launcher::Mpi: return mpi_starter(site);
    case Launcher::None: break;
  }
  return std::make_unique<DirectStarter>();
}

}  // namespace coord
