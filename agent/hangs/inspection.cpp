#include "agent/hangs/inspection.h"
#include "agent/hangs/stacks.h"

#include <csignal>

namespace coord {

void prepare_for_inspection(const AttemptContext& context, Environment& env) {
  // Libraries take real-time signals from the low end, and Valgrind takes the last.
  env["COORD_STACKS_SIGNAL"] = std::to_string(SIGRTMAX - 3);
  // A server lives on after its inspection.
  if (context.spec().role != Role::Service)
    env["COORD_FLIGHT_SIGNAL"] = std::to_string(flight_signal());
  env["COORD_STACKS_FOLDER"] = context.scratch;
  prepend_path(env, "PYTHONPATH", script_folder("startup"));
}

fs::path rank_stacks_file(const fs::path& report) { return report.native() + ".json"; }

Launch inspection(const AttemptContext& context, const fs::path& report) {
  // The test's variables may preload a library, or mislead the Python that gdb embeds.
  Environment env = current_environment();
  std::erase_if(env, [](const auto& variable) {
    return variable.first.starts_with("PYTHON") || variable.first == "LD_PRELOAD";
  });
  // A suite may bring its own debugger.
  if (const auto path = context.base.env.find("PATH"); path != context.base.env.end()) {
    std::string& own = env["PATH"];
    if (own != path->second) own += (own.empty() ? "" : ":") + path->second;
  }
  return {.argv = {program_folder() / "coord-inspect", report, context.folders.root},
          .env = std::move(env),
          .cwd = "/",  // The test may have removed its own.
          .output = context.base.output};
}

}  // namespace coord
