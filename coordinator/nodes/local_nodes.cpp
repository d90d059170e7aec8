#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "common/model/inventory_file.h"
#include "common/os/host.h"
#include "common/os/process.h"
#include "coordinator/nodes/node_source.h"

namespace coord {
namespace {

constexpr int kLifelineFd = 3;
constexpr std::size_t kMostAgents = 256;

class LocalNodes final : public NodeSource {
 public:
  explicit LocalNodes(NodeOptions options) : options_(std::move(options)) {}

  Result<Socket> listen() override {
    if (options_.simulate && options_.simulate->names.size() > kMostAgents) {
      return fail("--simulate starts at most {} agents\n  hint: `coord plan` takes more nodes",
                  kMostAgents);
    }
    auto folder = TempFolder::create_short();
    COORD_TRY(folder);
    folder_ = std::move(*folder);
    return Socket::listen(endpoint(), std::nullopt);
  }

  Result<> start_agents() override {
    auto pipe = make_pipe();
    COORD_TRY(pipe);
    lifeline_ = std::move(pipe->write_end);
    std::string pretence;
    if (const auto& simulation = options_.simulate; simulation && simulation->inventory.empty()) {
      pretence = fmt::format("--simulate-gpus={}", simulation->gpus);
    } else if (simulation) {
      const fs::path file = folder_.path() / "inventory.json";
      COORD_TRY(write_file(file, simulation->inventory));
      pretence = "--simulate-file=" + file.native();
    }
    for (const std::string& name :
         options_.simulate ? options_.simulate->names : Strings{host_name()}) {
      Strings argv{program_folder() / "coord-agent",
                   "--connect",
                   endpoint(),
                   "--name=" + name,
                   "--address",
                   "127.0.0.1",
                   "--lifeline",
                   std::to_string(kLifelineFd)};
      if (!pretence.empty()) argv.push_back(pretence);
      if (options_.jobs) argv.push_back(fmt::format("--jobs={}", *options_.jobs));
      const auto agent =
          spawn({.argv = argv, .fds = {{kLifelineFd, pipe->read_end.get()}}, .new_session = true});
      COORD_TRY(agent);
      agents_[*agent] = name;
    }
    return {};
  }

  [[nodiscard]] bool is_local() const override { return true; }
  News news(bool child_ended) override { return child_ended ? News{reap()} : News{}; }

  [[nodiscard]] std::string progress(const State& state) const override {
    return fmt::format("{} of {} joined", joined(state), count_of(agents_.size(), "node"));
  }

  [[nodiscard]] Roster roster(const State& state) const override {
    Strings names;
    for (const auto& [agent, name] : agents_) names.push_back(name);
    return roster_of_live_agents(state, names);
  }

  void shut_down(Duration limit) override {
    lifeline_.close();
    const Duration deadline = monotonic_now() + limit;
    for (reap(); !agents_.empty() && monotonic_now() < deadline; reap()) poll(nullptr, 0, 1);
    for (const auto& [agent, name] : agents_) kill(agent, SIGKILL);
    agents_.clear();
  }

 private:
  std::vector<Exit> reap() {
    std::vector<Exit> exits;
    std::erase_if(agents_, [&](const auto& agent) {
      int status = 0;
      if (waitpid(agent.first, &status, WNOHANG) != agent.first) return false;
      exits.push_back(
          {agent.second, "its agent " + ExitStatus::from_wait_status(status).describe()});
      return true;
    });
    return exits;
  }

  [[nodiscard]] std::size_t joined(const State& state) const {
    const auto names = losses_by_name(state);
    return std::count_if(agents_.begin(), agents_.end(),
                         [&](const auto& agent) { return names.contains(agent.second); });
  }

  [[nodiscard]] std::string endpoint() const {
    return "ipc://" + (folder_.path() / "socket").native();
  }

  NodeOptions options_;
  TempFolder folder_;
  Fd lifeline_;  // The agents stop when it closes, however this process ends.
  std::map<pid_t, std::string> agents_;
};

}  // namespace

std::vector<NodeInfo> Simulation::nodes(std::optional<int> jobs) const {
  std::vector<NodeInfo> all;
  if (!inventory.empty()) all = read_inventory(inventory, "").value_or(all);
  for (const std::string& name : inventory.empty() ? names : Strings{})
    all.push_back({.name = name, .inventory = pretend_gpus(gpus, name)});
  const int cores = core_count();
  for (NodeInfo& node : all) node.cpus = jobs.value_or(node.cpus > 0 ? node.cpus : cores);
  std::ranges::sort(all, {}, &NodeInfo::name);
  return all;
}

std::unique_ptr<NodeSource> local_nodes(NodeOptions options) {
  return std::make_unique<LocalNodes>(std::move(options));
}

}  // namespace coord
