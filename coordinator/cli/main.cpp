#include <unistd.h>

#include <cstdio>

#include "common/os/process.h"
#include "coordinator/cli/commands.h"

namespace {

// `coord agent`, `coord gpus` and `coord doctor` are the agent's work, in this same process.
int become_agent(char** arguments) {
  std::string program = coord::program_folder() / "coord-agent";
  arguments[0] = program.data();
  execv(program.c_str(), arguments);
  fmt::print(stderr, "error: can't run {}: {}\n", program, coord::system_error_text());
  return coord::kUsageExitCode;
}

}  // namespace

int main(int argc, char** argv) {
  coord::act_as_init_if_first();
  coord::open_standard_streams();
  const std::string_view first = argc > 1 ? argv[1] : "";
  if (first == "agent") return become_agent(argv + 1);
  if (first == "gpus" || first == "doctor") return become_agent(argv);
  const int code = std::visit([](auto command) { return coord::execute(std::move(command)); },
                              coord::parse_command_line(argc, argv));
  std::fflush(nullptr);
  // A worker may be stuck in a file system, and must not see static objects destroyed.
  _exit(code);
}
