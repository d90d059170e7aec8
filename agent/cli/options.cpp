#include "agent/cli/commands.h"

#include <CLI/CLI.hpp>

#include "common/base/version.h"
#include "common/model/agent_flags.h"
#include "common/model/run_rules.h"

namespace coord {

std::variant<AgentOptions, GpusOptions, int> parse_agent_command_line(int argc, char** argv) {
  const bool shows_gpus = argc > 1 && argv[1] == std::string_view("gpus");
  CLI::App app(shows_gpus
                   ? "Shows the GPUs that an agent on this node would use."
                   : "Runs tests on this node for a `coord run` that was started with --listen.",
               shows_gpus ? "coord gpus" : "coord agent");
  AgentOptions agent;
  GpusOptions gpus;
  if (shows_gpus) {
    add_gpus_flags(app, gpus);
    --argc;
    ++argv;
  } else {
    app.set_version_flag("--version", fmt::format("coord {}", version()));
    add_agent_flags(app, agent);
  }
  try {
    app.parse(argc, argv);
    if (!shows_gpus && agent.connect.empty() && !agent.attach)
      throw CLI::RequiredError("--connect");
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    fmt::print(stderr, "error: {}\n  hint: `{} --help` shows the usage\n", printable(error.what()),
               app.get_name());
    return kUsageExitCode;
  }
  if (shows_gpus) return gpus;
  return agent;
}

}  // namespace coord
