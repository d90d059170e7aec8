#include <unistd.h>

#include <cstdio>

#include "agent/cli/commands.h"
#include "agent/doctor/cuda.h"
#include "agent/doctor/doctor.h"
#include "agent/gpu/inventory.h"
#include "common/base/overloaded.h"
#include "common/model/run_rules.h"
#include "common/os/agent_files.h"
#include "common/os/process.h"

namespace coord {
namespace {

int show_gpus(GpusOptions options) {
  DriverChild driver;
  const GpuInventory inventory = find_gpus(driver);
  fmt::print("{}", options.json ? inventory_as_json(inventory, driver)
                                : inventory_as_text(inventory, driver));
  return 0;
}

int show_identity() {
  const Result<std::string> identity = agent_identity();
  fmt::print("{}\n", identity ? *identity : identity.error().message);
  return identity ? 0 : 1;
}

int run_agent(const AgentOptions& options) {
  const Result<int> code = serve(options);
  if (!code) fmt::print(stderr, "error: {}\n", printable(code.error().message));
  return code.value_or(kUsageExitCode);
}

}  // namespace
}  // namespace coord

int main(int argc, char** argv) {
  using namespace coord;
  act_as_init_if_first();
  open_standard_streams();
  if (argc == 2 && argv[1] == kIdentityArgument) return show_identity();
  if (argc == 2 && argv[1] == kReadDriverArgument) return answer_driver_questions();
  if (argc == 2 && argv[1] == kStartCudaArgument) return print_cuda_start();
  if (argc > 1 && argv[1] == std::string_view("doctor")) return run_doctor({argv + 2, argv + argc});
  const int code =
      std::visit(Overloaded{[](const AgentOptions& options) { return run_agent(options); },
                            [](GpusOptions options) { return show_gpus(options); },
                            [](int done) { return done; }},
                 parse_agent_command_line(argc, argv));
  std::fflush(nullptr);
  // A worker may be stuck in a file system, and must not see static objects destroyed.
  _exit(code);
}
