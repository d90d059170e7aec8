// What the command lines of `report`, `logs` and `repro` share.
#pragma once

#include "coordinator/cli/commands.h"
#include "coordinator/cli/flags.h"
#include "coordinator/cli/past_run.h"
#include "coordinator/cli/past_run_commands.h"

namespace coord {

inline void add_run_word(CLI::App& app, std::string& run) {
  app.add_option("RUN", run, "The run directory (default: the last)")->type_name("");
}

inline void add_shard_words(CLI::App& app, ShardAddress& address) {
  add_run_word(app, address.run);
  app.add_option("SHARD", address.shard, "Its id, a part of that, or the id of one of its cases")
      ->type_name("");
}

// Calls `work` if the command line is good and asks for more than help.
inline int parse_and_work(CLI::App& app, int argc, char** argv,
                          const std::function<Result<int>()>& work) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    return refuse({fmt::format("{}\n  hint: see `{} --help`", error.what(), app.get_name())});
  }
  const Result<int> code = work();
  return code ? *code : refuse(code.error());
}

}  // namespace coord
