#include "agent/doctor/programs.h"

#include <unistd.h>

#include "agent/hangs/native_stacks.h"
#include "common/model/attempt.h"
#include "common/os/process.h"

namespace coord {
namespace {

constexpr Duration kVersionLimit = std::chrono::seconds(5);
constexpr Duration kRanksLimit = std::chrono::seconds(30);
constexpr const char* kInstallMpi =
    "for `launcher: mpi`, put Open MPI 4 or 5, or MPICH, first on PATH "
    "(Debian and Ubuntu: apt install openmpi-bin)";

bool is_installed(const std::string& name) {
  return find_program(name, current_environment()).has_value();
}

Result<std::string> output_of(const SpawnRequest& request, Duration limit) {
  const auto ran = capture(request, limit);
  COORD_TRY(ran);
  if (ran->succeeded()) return ran->out;
  if (ran->timed_out) return fail("did not answer in {}", format_duration(limit));
  Strings said{ExitStatus::from_wait_status(ran->wait_status).describe() + ":"};
  // Open MPI frames its messages with dashes.
  for (const std::string_view line : split(ran->err.empty() ? ran->out : ran->err, '\n')) {
    if (!trim(line).empty() && !line.starts_with("----")) said.emplace_back(trim(line));
  }
  if (said.size() == 1) said.front().pop_back();
  return fail("{}", shorten(join(said, " "), 400));
}

Result<std::string> version_of(const std::string& program, Environment env) {
  const auto out =
      output_of({.argv = {program, "--version"}, .env = std::move(env)}, kVersionLimit);
  if (!out) return fail("`{} --version` {}", program, out.error().message);
  return std::string(split(trim(*out), '\n').front());
}

Result<> start_two_ranks() {
  const auto folder = TempFolder::create_short();
  COORD_TRY(folder);
  Environment env = current_environment();
  // In an allocation, mpirun would reach for the other nodes.
  std::erase_if(env, [](const auto& variable) {
    const std::string& name = variable.first;
    return name.starts_with("SLURM_") || name.starts_with("PBS_") || name.starts_with("LSB_") ||
           name.ends_with("_tcp_if_exclude") || name.ends_with("_hostfile");
  });
  env["TMPDIR"] = folder->path();
  env["OMPI_ALLOW_RUN_AS_ROOT"] = env["OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"] = "1";
  Strings argv{"mpirun", "--bind-to", "none", "--oversubscribe", "-H", "localhost:2", "-np", "2"};
  argv.insert(argv.end(), {"--mca", "plm", "rsh", "--mca", "plm_rsh_agent", "/bin/false"});
  argv.insert(argv.end(),
              {"--mca", "oob_tcp_if_include", "lo", "--mca", "btl_tcp_if_include", "lo"});
  argv.insert(argv.end(), {"/bin/sh", "-c", "echo rank $OMPI_COMM_WORLD_RANK"});
  const auto out = output_of({.argv = argv, .env = env}, kRanksLimit);
  if (!out) return fail("mpirun {}", out.error().message);
  if (contains(*out, "rank 0") && contains(*out, "rank 1")) return {};
  return fail("they printed {}", quote(*out));
}

Checkup check_hydra() {
  const auto out = output_of({.argv = {"mpirun", "-launcher", "fork", "-hosts", "127.0.0.1", "-np",
                                       "2", "/bin/sh", "-c", "echo rank $PMI_RANK"}},
                             kRanksLimit);
  if (out && contains(*out, "rank 0") && contains(*out, "rank 1"))
    return Checkup::ok("MPICH starts two ranks on loopback");
  return Checkup::problem(
      "MPICH can't start two ranks: " + (out ? "they printed " + quote(*out) : out.error().message),
      "check that the interface lo is up, and the HYDRA_* variables");
}

// What keeps an engine whose client works from running tests here.
std::optional<Checkup> engine_obstacle(const std::string& engine, bool has_gpus) {
  const bool is_docker = engine == "docker";
  const char* variable = is_docker ? "DOCKER_HOST" : "CONTAINER_HOST";
  const std::string host = current_environment()[variable];
  if (!host.empty() && !host.starts_with("unix://")) {
    return Checkup::warning(
        fmt::format("{} is not a local socket, so that engine was not checked", variable),
        fmt::format("unset {}: a container must run on the node whose GPUs it is given", variable));
  }
  if (is_docker) {
    const std::string socket = host.empty() ? "/var/run/docker.sock" : host.substr(7);
    if (access(socket.c_str(), W_OK) != 0) {
      const bool is_denied = errno == EACCES;
      const std::string reason = system_error_text();
      return Checkup::warning(fmt::format("can't use {}: {}", socket, reason),
                              is_denied ? "add this user to the group docker, and log in again"
                                        : "start the daemon (systemctl start docker), or set "
                                          "DOCKER_HOST to its socket");
    }
  }
  if (has_gpus && !is_installed("nvidia-ctk") && !is_installed("nvidia-container-runtime-hook")) {
    return Checkup::warning("the NVIDIA Container Toolkit is not on PATH",
                            "install nvidia-container-toolkit, so that containers can get GPUs");
  }
  return std::nullopt;
}

}  // namespace

Checkup check_mpi() {
  if (!is_installed("mpirun")) return Checkup::warning("mpirun is not on PATH", kInstallMpi);
  const auto version = version_of("mpirun", current_environment());
  if (!version) return Checkup::problem(version.error().message, kInstallMpi);
  if (contains(*version, "HYDRA")) return check_hydra();
  if (!contains(*version, "Open MPI") && !contains(*version, "OpenRTE"))
    return Checkup::warning("mpirun is not Open MPI's or MPICH's: " + quote(*version), kInstallMpi);
  const std::string_view number = split(*version, ' ').back();
  if (parse_number<int>(split(number, '.').front()).value_or(4) < 4)
    return Checkup::warning(fmt::format("Open MPI {} is too old", number), kInstallMpi);
  if (const Result<> started = start_two_ranks(); !started) {
    return Checkup::problem(
        fmt::format("Open MPI {} can't start two ranks: {}", number, started.error().message),
        "check that the interface lo is up, the OMPI_MCA_* variables, and that mpirun and its "
        "libraries are of one installation");
  }
  return Checkup::ok(fmt::format("Open MPI {} starts two ranks on loopback", number));
}

Checkups check_containers(bool has_gpus) {
  Environment local = current_environment();
  for (const char* name :
       {"DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINER_CONNECTION"})
    local.erase(name);
  Checkups findings;
  for (const char* engine : {"docker", "podman"}) {
    if (!is_installed(engine)) continue;
    const auto version = version_of(engine, local);
    if (!version) {
      findings.push_back(Checkup::problem(
          version.error().message, fmt::format("reinstall {}, or take it off PATH", engine)));
    } else if (auto obstacle = engine_obstacle(engine, has_gpus)) {
      obstacle->text = fmt::format("{}, but {}", *version, obstacle->text);
      findings.push_back(*obstacle);
    } else {
      findings.push_back(Checkup::ok(*version));
    }
  }
  // It has no daemon, and needs no toolkit for GPUs.
  if (is_installed("apptainer")) {
    const auto version = version_of("apptainer", local);
    findings.push_back(version ? Checkup::ok(*version)
                               : Checkup::problem(version.error().message,
                                                  "reinstall apptainer, or take it off PATH"));
  }
  if (!findings.empty()) return findings;
  return {Checkup::warning("neither docker nor podman nor apptainer is on PATH",
                           "install one of them, if tests are to run in containers")};
}

Checkup check_debugger() {
  const std::string fix(kInstallDebugger);
  const auto debugger = find_debugger();
  if (!debugger) return Checkup::warning("none, so hang reports will lack native stacks", fix);
  const auto version = version_of(*debugger, current_environment());
  return version ? Checkup::ok(*version) : Checkup::warning(version.error().message, fix);
}

}  // namespace coord
