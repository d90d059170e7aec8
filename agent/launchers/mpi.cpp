// MPI without ssh. mpirun takes every node for a remote one, and coord-mpi asks that node's agent
// to start mpirun's daemon, inside the attempt. Each rank starts as coord-mpi too, which takes its
// command, variables and folder from its own node's agent.
#include <sys/socket.h>

#include <algorithm>

#include "agent/containers/helpers.h"
#include "agent/launchers/mpi_files.h"
#include "agent/launchers/rank_launcher.h"
#include "common/launch/mpirun_options.h"
#include "common/model/batch_variables.h"

namespace coord {
namespace {

constexpr std::string_view kHostnameLibrary = "coord-hostname.so";

class MpiStarter final : public RankLauncher {
 public:
  explicit MpiStarter(const AttemptContext& context)
      : context_(context), folder_(context.scratch / "mpi") {}

  Result<> prepare(std::map<int, Launch> ranks) override {
    COORD_TRY(make_folders(folder_));
    COORD_TRY(place_helpers());
    // Two daemons on one host would give their shared memory the same names.
    fs::path backing = "/dev/shm";
    if (!context_.has_own_shared_memory) {
      if (auto own = TempFolder::create(backing)) shared_memory_ = std::move(*own);
      backing = shared_memory_.path().empty() ? folder_ : shared_memory_.path();
    }
    const Strings given = context_.resolve(context_.spec().launcher_args);
    COORD_TRY(save_arguments(mpi::Mpirun::OpenMpi, open_mpi_arguments(),
                             mpi::for_open_mpi(given, context_.is_on_one_host())));
    COORD_TRY(save_arguments(mpi::Mpirun::Hydra, hydra_arguments(), mpi::for_hydra(given)));
    for (auto& [rank, launch] : ranks) {
      launch.env.emplace("OMPI_MCA_btl_vader_backing_directory", backing);  // Open MPI 4
      launch.env.emplace("OMPI_MCA_btl_sm_backing_directory", backing);     // and 5.
      // Pretend nodes share their cores, which mpirun can't know.
      if (launch.env.contains("COORD_SIMULATED"))
        launch.env.emplace("OMPI_MCA_mpi_yield_when_idle", "1");
      // A rank takes none of them from mpirun, whose values are those of the first node.
      mpi::export_arguments(given, launch.env);
      COORD_TRY(save_launch(mpi::launch_file(folder_, std::to_string(rank)), launch));
    }
    requests_ = Fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const sockaddr_un address = mpi::request_address(folder_);
    if (bind(requests_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      return fail("can't make a socket in {}: {}", folder_.native(), system_error_text());
    }
    return {};
  }

  // Only there can it be seen which mpirun a container has.
  [[nodiscard]] std::vector<Process> main() const override {
    return {{own_process({helper(), "mpirun"})}};
  }

  [[nodiscard]] Launch daemon(const std::string& script) const override {
    Launch launch = own_process({"/bin/sh", "-c", script});
    if (contains(script, "prted") && shares_its_host()) {
      launch.env["LD_PRELOAD"] = folder_ / kHostnameLibrary;
      launch.env["COORD_MPI_HOST"] =
          fmt::format("{}{}", mpi::kHostPrefix, context_.assignment.seat);
    }
    return launch;
  }

  void watch(Poller& poller, const Listener& listener) override {
    poller.watch(requests_.get(), [this, listener] {
      std::string buffer;
      while (true) {
        const std::string_view request = read_some(requests_.get(), buffer).value_or("");
        if (request.empty()) return;
        serve(request, listener);
      }
    });
  }

  [[nodiscard]] RankEnd end_of(int rank, const RankEnd& /*known*/) const override {
    const std::string text =
        read_file(mpi::exit_file(folder_, std::to_string(rank)), 64).value_or("");
    const auto words = split(text, ' ');
    const auto status = parse_number<int>(words.front());
    if (!status) return {.was_cut = true};
    return {ExitStatus::from_wait_status(*status), words.size() > 1};
  }

 private:
  [[nodiscard]] std::string host_list(const std::function<std::string(std::size_t)>& name) const {
    Strings hosts;
    for (std::size_t seat = 0; seat < context_.assignment.peers.size(); ++seat)
      hosts.push_back(fmt::format("{}:{}", name(seat), context_.spec().ranks_per_node));
    return join(hosts, ",");
  }

  [[nodiscard]] Strings open_mpi_arguments() const {
    const auto name = [](std::size_t seat) { return fmt::format("{}{}", mpi::kHostPrefix, seat); };
    Strings argv{"--leave-session-attached", "--stdin", "none", "-H", host_list(name)};
    // Open MPI 4 and 5 both take these. What only one of them does is in the environment.
    const auto set = [&](const char* parameter, const std::string& value) {
      argv.insert(argv.end(), {"--mca", parameter, value});
    };
    // Each daemon checks that the first word exists, and the helper's path does only on this node.
    set("plm_rsh_agent", fmt::format("/usr/bin/env {} daemon", helper().native()));
    set("plm_rsh_no_tree_spawn", "1");
    set("routed", "direct");
    set("if_base_do_not_resolve", "1");
    return argv;
  }

  [[nodiscard]] Strings hydra_arguments() const {
    // Hydra would look a name up. These addresses belong to no machine.
    const auto name = [](std::size_t seat) {
      return fmt::format("0.1.{}.{}", seat / 256, seat % 256);
    };
    const std::string own =
        context_.is_on_one_host() ? "127.0.0.1" : context_.assignment.peers.front().address;
    return {"-launcher",  "manual", "-rmk",   "user",         "-genvnone",
            "-localhost", own,      "-hosts", host_list(name)};
  }

  [[nodiscard]] Result<> save_arguments(mpi::Mpirun kind, Strings argv, const Strings& more) const {
    argv.insert(argv.end(), more.begin(), more.end());
    const std::size_t ranks = context_.assignment.peers.size() * context_.spec().ranks_per_node;
    // Each node has its own folder, and so its own path to the helper.
    argv.insert(argv.end(), {"--wdir", "/", "-np", std::to_string(ranks), "/bin/sh", "-c",
                             fmt::format(R"(exec "${}/coord-mpi" rank)", mpi::kFolderVariable)});
    return save_launch(mpi::arguments_file(folder_, kind), {.argv = std::move(argv)});
  }

  void serve(std::string_view request, const Listener& listener) const {
    if (request.starts_with(mpi::kEndedPrefix)) {
      const int rank = parse_number<int>(request.substr(mpi::kEndedPrefix.size())).value_or(-1);
      if (const RankEnd end = end_of(rank, {}); end.exit) listener.rank_ended(rank, *end.exit);
    } else if (request.starts_with(mpi::kHostPrefix)) {
      request.remove_prefix(mpi::kHostPrefix.size());
      const std::size_t newline = request.find('\n');
      if (const auto seat = parse_number<int>(request.substr(0, newline))) {
        listener.wants_daemon(
            {context_.assignment.attempt, *seat, std::string(request.substr(newline + 1))});
      }
    }
  }

  [[nodiscard]] fs::path helper() const { return folder_ / "coord-mpi"; }

  // mpirun and LD_PRELOAD cut a path at spaces and colons, which the folder's lacks.
  [[nodiscard]] Result<> place_helpers() const {
    std::error_code error;
    fs::create_symlink(program_folder() / kHostnameLibrary, folder_ / kHostnameLibrary, error);
    if (context_.spec().container) {
      Strings words = in_container({program_folder() / "coord-mpi"});
      for (std::string& word : words) word = shell_word(word);
      COORD_TRY(write_file(helper(), fmt::format("#!/bin/sh\nunset LD_PRELOAD\nexec {} \"$@\"\n",
                                                 join(words, " "))));
      fs::permissions(helper(), fs::perms::owner_all, error);
    } else {
      fs::create_symlink(program_folder() / "coord-mpi", helper(), error);
    }
    if (error) return fail("can't make {}: {}", helper().native(), error.message());
    return {};
  }

  [[nodiscard]] bool shares_its_host() const {
    const std::vector<Peer>& peers = context_.assignment.peers;
    const std::string& own = peers.at(context_.assignment.seat).host;
    return std::count_if(peers.begin(), peers.end(),
                         [&](const Peer& peer) { return peer.host == own; }) > 1;
  }

  [[nodiscard]] Launch own_process(Strings argv) const {
    Launch launch = context_.base;
    launch.argv = std::move(argv);
    // Where `pass_env` has brought them back, mpirun would take its nodes from the batch system.
    drop_batch_variables(launch.env);
    // Of a job that coord itself runs in. coord-mpi takes them for a sign of Hydra.
    std::erase_if(launch.env,
                  [](const auto& variable) { return variable.first.starts_with("PMI_"); });
    launch.env[mpi::kFolderVariable] = folder_;
    launch.env["TMPDIR"] = folder_;
    launch.env["OMPI_ALLOW_RUN_AS_ROOT"] = "1";
    launch.env["OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"] = "1";
    launch.env["OMPI_MCA_plm"] = "rsh";
    launch.env["PRTE_MCA_plm"] = "ssh";
    // Open MPI refuses a list of interfaces to leave out beside one of those to use.
    if (context_.is_on_one_host()) {
      launch.env["OMPI_MCA_oob_tcp_if_include"] = "lo";
      launch.env["OMPI_MCA_btl_tcp_if_include"] = "lo";
      launch.env.erase("OMPI_MCA_oob_tcp_if_exclude");
      launch.env.erase("OMPI_MCA_btl_tcp_if_exclude");
    }
    return launch;
  }

  const AttemptContext& context_;
  fs::path folder_;
  TempFolder shared_memory_;
  Fd requests_;
};

}  // namespace

std::unique_ptr<RankLauncher> mpi_starter(const AttemptContext& context) {
  return std::make_unique<MpiStarter>(context);
}

}  // namespace coord
