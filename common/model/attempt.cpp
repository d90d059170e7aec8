#include "common/model/attempt.h"

#include <sys/wait.h>

#include <array>
#include <csignal>

namespace coord {
namespace {

std::string signal_name(int signal) {
  constexpr std::array<std::pair<int, std::string_view>, 14> kNames{{
      {SIGHUP, "SIGHUP"},
      {SIGINT, "SIGINT"},
      {SIGQUIT, "SIGQUIT"},
      {SIGILL, "SIGILL"},
      {SIGTRAP, "SIGTRAP"},
      {SIGABRT, "SIGABRT"},
      {SIGBUS, "SIGBUS"},
      {SIGFPE, "SIGFPE"},
      {SIGKILL, "SIGKILL (out of memory?)"},
      {SIGSEGV, "SIGSEGV"},
      {SIGPIPE, "SIGPIPE"},
      {SIGALRM, "SIGALRM"},
      {SIGTERM, "SIGTERM"},
      {SIGXCPU, "SIGXCPU"},
  }};
  for (const auto& [number, name] : kNames) {
    if (number == signal) return std::string(name);
  }
  return fmt::format("signal {}", signal);
}

}  // namespace

ExitStatus ExitStatus::from_wait_status(int status) {
  if (WIFSIGNALED(status)) return {.code = 128 + WTERMSIG(status), .signal = WTERMSIG(status)};
  return {.code = WEXITSTATUS(status)};
}

std::string ExitStatus::describe() const {
  if (signal != 0) return "was killed by " + signal_name(signal);
  return fmt::format("exited with code {}", code);
}

std::string rank_log_name(int rank) { return fmt::format("rank-{}.log", rank); }

std::string coverage_part_name(int seat) { return fmt::format("coverage-{}.json", seat); }

std::string hang_report_name(int seat) {
  return seat == 0 ? "hang-report.txt" : fmt::format("hang-report-{}.txt", seat);
}

std::string artifact_folder_name(int seat, std::size_t seats) {
  if (seats == 1) return std::string(kArtifactFolder);
  return fmt::format("{}/node-{}", kArtifactFolder, seat);
}

}  // namespace coord
