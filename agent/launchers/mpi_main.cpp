// coord-mpi: starts mpirun, and is what mpirun starts in place of ssh and in place of each rank.
#include <sys/socket.h>
#include <sys/wait.h>

#include <unistd.h>
#include <algorithm>
#include <array>
#include <csignal>

#include "agent/launchers/mpi_files.h"
#include "agent/process/launch.h"
#include "common/launch/mpirun_options.h"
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

// With `-launcher manual`, Hydra prints the command for each host in turn, and waits for it to
// call.
Result<int> run_hydra(const fs::path& folder, const Strings& argv) {
  constexpr std::string_view kCommand = "HYDRA_LAUNCH: ";
  auto output = make_pipe();
  COORD_TRY(output);
  const auto hydra = spawn({.argv = argv, .fds = {{STDOUT_FILENO, output->write_end.get()}}});
  COORD_TRY(hydra);
  output->write_end.close();
  int seat = 0;
  Result<int> asked;
  const auto on_line = [&](std::string_view line) {
    if (line.starts_with(kCommand) && asked) {
      asked = ask_for_daemon(folder, fmt::format("{}{}", kHostPrefix, seat++),
                             {std::string(line.substr(kCommand.size()))});
    } else if (line != "HYDRA_LAUNCH_END") {
      (void)write_all(STDOUT_FILENO, fmt::format("{}\n", line));
    }
  };
  LineSplitter lines(1 << 20);
  for (std::string buffer; asked;) {
    const std::string_view bytes = read_some(output->read_end.get(), buffer).value_or("");
    if (bytes.empty()) break;
    lines.feed(bytes, on_line);
  }
  lines.finish(on_line);
  COORD_TRY(asked);
  return ExitStatus::from_wait_status(wait_for(*hydra)).code;
}

Result<int> run_mpirun(const fs::path& folder, const Environment& env) {
  auto program = find_program("mpirun", env);
  if (const auto other = find_program("mpiexec", env); !program && other) program = other;
  COORD_TRY(program);
  const std::string version =
      capture({.argv = {*program, "--version"}}, std::chrono::minutes(1)).value_or(Captured{}).out;
  const bool is_hydra = contains(version, "HYDRA") || contains(version, "Intel(R) MPI");
  auto launch = load_launch(arguments_file(folder, is_hydra ? Mpirun::Hydra : Mpirun::OpenMpi));
  COORD_TRY(launch);
  launch->argv.insert(launch->argv.begin(), *program);
  if (is_hydra) return run_hydra(folder, launch->argv);
  std::vector<char*> words;
  for (std::string& word : launch->argv) words.push_back(word.data());
  words.push_back(nullptr);
  execv(program->c_str(), words.data());
  return fail("can't run {}: {}", quote(*program), system_error_text());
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

void take_variables_of_mpirun(Mpirun kind, const Environment& inherited, Environment& env) {
  const Strings prefixes =
      kind == Mpirun::Hydra
          ? Strings{"PMI_", "MPI_LOCAL", "GFORTRAN_UNBUFFERED"}
          : Strings{"OMPI_", "OPAL_", "ORTE_", "PMIX_", "PRTE_", "HFI_", "IPATH_"};
  std::erase_if(env, [](const auto& variable) {
    return variable.first.ends_with("_tcp_if_exclude") || variable.first.starts_with("PMI_");
  });
  for (const auto& variable : inherited) {
    const auto fits = [&](const std::string& prefix) { return variable.first.starts_with(prefix); };
    if (std::ranges::any_of(prefixes, fits)) env[variable.first] = variable.second;
  }
  const auto [name, value] = kind == Mpirun::Hydra ? kRefusalOfOpenMpi : kRefusalOfMpich;
  env[name] = value;
  // A program of Open MPI 4 can work under the mpirun of 5, if it is told not to run alone.
  if (inherited.contains("PRTE_LAUNCHED"))
    env.insert({{"OMPI_MCA_schizo", "^orte"}, {"OMPI_MCA_ess", "^singleton"}});
}

Result<int> run_rank(const fs::path& folder, Environment inherited) {
  const Mpirun kind = inherited.contains("PMI_FD") ? Mpirun::Hydra : Mpirun::OpenMpi;
  const std::string rank = inherited[kind == Mpirun::Hydra ? "PMI_RANK" : "OMPI_COMM_WORLD_RANK"];
  auto launch = load_launch(launch_file(folder, rank));
  COORD_TRY(launch);
  take_variables_of_mpirun(kind, inherited, launch->env);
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
  if (!folder.empty() && arguments == Strings{"mpirun"}) return run_mpirun(folder, env);
  if (!folder.empty() && arguments.size() > 2 && arguments[0] == "daemon") {
    return ask_for_daemon(folder, arguments[1], {arguments.begin() + 2, arguments.end()});
  }
  return fail("this program is started by coord-agent, inside an attempt");
}

}  // namespace
}  // namespace coord::mpi

int main(int argc, char** argv) {
  const coord::Result<int> code = coord::mpi::run({argv + 1, argv + argc});
  if (!code) fmt::print(stderr, "coord-mpi: {}\n", code.error().message);
  return code.value_or(coord::mpi::kCannotStart);
}
