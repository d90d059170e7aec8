#include "agent/cli/options.h"

#include <CLI/CLI.hpp>

#include "common/base/version.h"
#include "common/model/run_rules.h"

namespace coord {

std::variant<AgentOptions, GpusOptions, int> parse_agent_command_line(int argc, char** argv) {
  const bool shows_gpus = argc > 1 && argv[1] == std::string_view("gpus");
  CLI::App app(shows_gpus ? "Shows the GPUs that an agent on this node would use."
                          : "Serves a coordinator that was started with --listen.",
               shows_gpus ? "coord gpus" : "coord agent");
  AgentOptions agent;
  GpusOptions gpus;
  if (shows_gpus) {
    app.add_flag("--json", gpus.json, "Print JSON");
    --argc;
    ++argv;
  } else {
    app.set_version_flag("--version", fmt::format("coord {}", version()));
    app.add_option("--connect", agent.connect, "The coordinator")->type_name("tcp://HOST:PORT");
    app.add_option("--key", agent.key_file, "agent.key, from `coord keygen`")->type_name("FILE");
    app.add_option("--name", agent.name, "Unique in a run (default: the host's name)")
        ->type_name("NAME");
    app.add_option("--address", agent.address, "Where other nodes reach this one")
        ->type_name("HOST");
    app.add_option("--label", agent.labels, "A word for this node in the results")
        ->type_name("LABEL")
        ->allow_extra_args(false);
    app.add_option("--work-dir", agent.work_dir,
                   "Where each $COORD_OUT is made (default: in TMPDIR)")
        ->type_name("DIR");
    app.add_option("--jobs", agent.jobs, "CPU slots (default: the cores)")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000).description(""));
    app.add_flag("--once", agent.once, "Exit after one run");
    app.add_option_function<int>(
           "--simulate-gpus", [&](int count) { agent.simulate_gpus = count; },
           "Pretend to have G GPUs")
        ->type_name("G")
        ->check(CLI::Range(0, 1024).description(""));
    app.add_option("--simulate-file", agent.simulate_file)->group("");
    app.add_option("--lifeline", agent.lifeline)->group("");
    app.add_option_function<int>("--attach", [&](int port) { agent.attach = port; })->group("");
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
