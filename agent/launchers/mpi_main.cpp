// coord-mpi: what Open MPI starts in place of ssh, and in place of each rank.
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "agent/launchers/mpi_files.h"
#include "agent/process/launch.h"
#include "common/model/attempt.h"
#include "common/os/poller.h"
#include "common/os/signals.h"

namespace coord::mpi {
namespace {

constexpr int kCannotStart = 127;

Result<> tell_agent(const fs::path& folder, const std::string& request) {
  const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address = request_address(folder);
  if (sendto(sender.get(), request.data(), request.size(), 0,
             reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0) {
    return fail("can't reach the agent: {}", system_error_text());
  }
  return {};
}

// The words are shell text, as ssh would get them.
Result<int> ask_for_daemon(const fs::path& folder, const std::string& host, const Strings& words) {
  COORD_TRY(tell_agent(folder, host + "\n" + join(words, " ")));
  return 0;
}

// Returns whether we were told to end.
bool await_signal(Signals& signals) {
  Poller poller;
  poller.watch(signals.fd());
  poller.wait();
  bool told = false;
  while (const auto signal = signals.next()) told |= *signal != SIGCHLD;
  return told;
}

bool is_from_open_mpi(std::string_view name) {
  constexpr std::array<std::string_view, 7> kPrefixes{"OMPI_", "OPAL_", "ORTE_", "PMIX_",
                                                      "PRTE_", "HFI_",  "IPATH_"};
  return std::any_of(kPrefixes.begin(), kPrefixes.end(),
                     [&](std::string_view prefix) { return name.starts_with(prefix); });
}

Result<int> run_rank(const fs::path& folder, Environment inherited) {
  const std::string rank = inherited["OMPI_COMM_WORLD_RANK"];
  auto launch = load_launch(launch_file(folder, rank));
  COORD_TRY(launch);
  std::erase_if(launch->env,
                [](const auto& variable) { return variable.first.ends_with("_tcp_if_exclude"); });
  for (const auto& [name, value] : inherited) {
    if (is_from_open_mpi(name)) launch->env[name] = value;
  }
  // A program of Open MPI 4 doesn't know the mpirun of 5, and each rank would run as a job of its
  // own.
  if (inherited.contains("PRTE_LAUNCHED"))
    launch->env.insert({{"OMPI_MCA_schizo", "^orte"}, {"OMPI_MCA_ess", "^singleton"}});
  // The rank shares our process group, so it gets what is sent to end it. We outlive it, to report.
  Signals signals{SIGCHLD, SIGTERM, SIGINT, SIGHUP};
  const Result<pid_t> child = start(*launch, false);
  if (!child) {
    COORD_TRY(write_file(exit_file(folder, rank), std::to_string(W_EXITCODE(kCannotStart, 0))));
    return fail(child.error());
  }
  int status = 0;
  bool cut = false;
  for (bool ended = false; !ended;) {
    const bool told = await_signal(signals);
    ended = waitpid(*child, &status, WNOHANG) == *child;
    // Its crash may be the very reason for which the job is being ended.
    cut |= told && !(ended && WIFSIGNALED(status) && WTERMSIG(status) != SIGTERM);
  }
  COORD_TRY(write_file(exit_file(folder, rank), fmt::format("{}{}", status, cut ? " cut" : "")));
  if (!cut) COORD_TRY(tell_agent(folder, std::string(kEndedPrefix) + rank));
  // mpirun would answer a failure by ending the other ranks at once. The agents give them a grace.
  while (status != 0 && !cut) cut = await_signal(signals);
  return ExitStatus::from_wait_status(status).code;
}

Result<int> run(const Strings& arguments) {
  Environment env = current_environment();
  const fs::path folder = env[kFolderVariable];
  if (!folder.empty() && arguments == Strings{"rank"}) return run_rank(folder, std::move(env));
  if (!folder.empty() && arguments.size() > 2 && arguments[0] == "daemon") {
    return ask_for_daemon(folder, arguments[1], {arguments.begin() + 2, arguments.end()});
  }
  return fail("this program is started by mpirun, inside an attempt");
}

}  // namespace
}  // namespace coord::mpi

int main(int argc, char** argv) {
  const coord::Result<int> code = coord::mpi::run({argv + 1, argv + argc});
  if (!code) fmt::print(stderr, "coord-mpi: {}\n", code.error().message);
  return code.value_or(coord::mpi::kCannotStart);
}
