#include "coordinator/nodes/fleet.h"
#include "coordinator/nodes/node_source.h"

namespace coord {
namespace {

class SshNodes final : public NodeSource {
 public:
  explicit SshNodes(NodeOptions options) : options_(std::move(options)), fleet_(options_) {}

  Result<Socket> listen() override {
    if (auto found = find_program("ssh", current_environment()); !found)
      return fail("{}\n  hint: --ssh needs OpenSSH's client", found.error().message);
    return fleet_.listen();
  }

  Result<> start_agents() override {
    Environment env = current_environment();
    // The ssh of a ProxyJump doesn't inherit BatchMode.
    env["SSH_ASKPASS_REQUIRE"] = "never";
    const auto command = [this](const std::string& destination, const Strings& argv) {
      return ssh_command(destination, argv);
    };
    return fleet_.start(options_.ssh_hosts, {.command = command, .env = std::move(env)});
  }

  void watch(Poller& poller) override { fleet_.watch(poller); }
  News news(bool child_ended) override { return fleet_.news(child_ended); }
  [[nodiscard]] std::string progress(const State& state) const override {
    return fleet_.progress(state);
  }
  [[nodiscard]] Roster roster(const State& state) const override { return fleet_.roster(state); }
  void shut_down(Duration limit) override { fleet_.shut_down(limit); }

 private:
  [[nodiscard]] Strings ssh_command(const std::string& destination, const Strings& argv) const {
    Strings command{"ssh"};
    const auto set = [&](const std::string& option) {
      command.insert(command.end(), {"-o", option});
    };
    // ssh takes an option's first value, so --ssh-args can change only those that follow it.
    set("BatchMode=yes");
    set("RemoteCommand=none");
    // It uses a master connection that is open, but leaves none behind.
    set("ControlMaster=no");
    command.insert(command.end(), options_.ssh_args.begin(), options_.ssh_args.end());
    set("ClearAllForwardings=yes");
    set("ForwardX11=no");
    set(fmt::format("ConnectTimeout={}", fleet_.connect_limit().count()));
    // It outlasts --node-timeout, so that a node can return from a short outage.
    set(fmt::format("ServerAliveInterval={}", fleet_.connect_limit().count()));
    set("ServerAliveCountMax=3");
    command.insert(command.end(), {"-T", "--", destination, "exec"});
    for (const std::string& word : argv) command.push_back(shell_word(word));
    return command;
  }

  NodeOptions options_;
  Fleet fleet_;
};

}  // namespace

std::unique_ptr<NodeSource> ssh_nodes(NodeOptions options) {
  return std::make_unique<SshNodes>(std::move(options));
}

}  // namespace coord
