// The flags that coord-agent reads. coord declares them too, for its completions and its man page.
#pragma once

#include <CLI/CLI.hpp>

#include "common/model/agent_options.h"

namespace coord {

inline void add_gpus_flags(CLI::App& app, GpusOptions& gpus) {
  app.add_flag("--json", gpus.json, "Print JSON");
}

inline void add_xid_flag(CLI::App& app, XidRules& rules) {
  const auto store = [&rules](const Strings& texts) {
    for (const std::string& text : texts) {
      const auto rule = XidRule::parse(text);
      if (!rule) throw CLI::ValidationError("--xid", rule.error().message);
      rules.push_back(*rule);
    }
  };
  app.add_option_function<Strings>(
         "--xid", store, "Blame an Xid error on the hardware or the test, as in 109=hardware")
      ->type_name("CODE=KIND")
      ->allow_extra_args(false);
}

inline void add_agent_flags(CLI::App& app, AgentOptions& agent) {
  app.footer("Examples:\n  coord agent --connect tcp://head:5555 --key keys/agent.key --once");
  app.add_option("--connect", agent.connect, "The address that the coordinator listens on")
      ->type_name("tcp://HOST:PORT");
  app.add_option("--key", agent.key_file, "The file agent.key that `coord keygen` wrote")
      ->type_name("FILE");
  app.add_option("--name", agent.name,
                 "This node's name, unique in the run (default: the host name)")
      ->type_name("NAME");
  app.add_option("--address", agent.address, "The address at which other nodes reach this one")
      ->type_name("HOST");
  app.add_option("--label", agent.labels,
                 "A label for this node, which `requires.labels` can ask for")
      ->type_name("LABEL")
      ->allow_extra_args(false);
  app.add_option("--work-dir", agent.work_dir,
                 "Where each test's $COORD_OUT folder is made (default: in TMPDIR)")
      ->type_name("DIR");
  app.add_option("--jobs", agent.jobs,
                 "How many CPU slots the tests may use (default: one for each core)")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000).description(""));
  app.add_flag("--once", agent.once, "Exit after one run instead of waiting for the next");
  add_xid_flag(app, agent.xids);
  app.add_option_function<int>(
         "--simulate-gpus", [&](int count) { agent.simulate_gpus = count; },
         "Pretend to have G GPUs")
      ->type_name("G")
      ->check(CLI::Range(0, 1024).description(""));
  app.add_option("--simulate-file", agent.simulate_file)->group("");
  app.add_option("--lifeline", agent.lifeline)->group("");
  app.add_option_function<int>("--attach", [&](int port) { agent.attach = port; })->group("");
}

}  // namespace coord
