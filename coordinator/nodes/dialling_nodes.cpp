#include "coordinator/nodes/node_source.h"

namespace coord {
namespace {

class DiallingNodes final : public NodeSource {
 public:
  explicit DiallingNodes(NodeOptions options) : options_(std::move(options)) {}

  Result<Socket> listen() override {
    if (options_.key_file.empty()) {
      return fail("--listen needs --key\n  hint: `coord keygen DIR` writes coordinator.key");
    }
    const auto keys = load_keys(options_.key_file, Side::Coordinator);
    COORD_TRY(keys);
    return Socket::listen(options_.listen, *keys);
  }

  Result<> start_agents() override { return {}; }
  News news(bool /*child_ended*/) override { return {}; }

  [[nodiscard]] std::string progress(const State& state) const override {
    return fmt::format("{} of {} joined", present(state), count_of(options_.min_nodes, "node"));
  }

  [[nodiscard]] Roster roster(const State& state) const override {
    return state.last_attempt > 0 || present(state) >= options_.min_nodes ? Roster::Open
                                                                          : Roster::Gathering;
  }

  void shut_down(Duration /*limit*/) override {}

 private:
  // Also those that were lost at once, as after a failed `setup`.
  static int present(const State& state) { return static_cast<int>(losses_by_name(state).size()); }

  NodeOptions options_;
};

}  // namespace

std::unique_ptr<NodeSource> dialling_nodes(NodeOptions options) {
  return std::make_unique<DiallingNodes>(std::move(options));
}

}  // namespace coord
