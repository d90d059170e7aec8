#pragma once

#include <variant>

#include "coordinator/cluster/node_source.h"
#include "coordinator/manifest/planner.h"

namespace coord {

// The flags that say which manifest, and which of its shards.
struct WhatOptions {
  std::string manifest;
  PlanOptions plan;
  std::optional<std::string> failed_in;
  std::optional<std::string> changed_since;
};

struct RunCommand {
  WhatOptions what;
  NodeOptions nodes;
  RunOptions run;
  Duration wait = std::chrono::minutes(10);
  std::optional<std::string> out;
};

struct ListCommand {
  RunCommand discovery;
  bool json = false;
};

struct CheckCommand {
  WhatOptions what;
};

struct KeygenCommand {
  std::string folder;
};

// Help was printed, or the usage was wrong.
struct Done {
  int exit_code = 0;
};

using Invocation = std::variant<RunCommand, ListCommand, CheckCommand, KeygenCommand, Done>;

Invocation parse_command_line(int argc, char** argv);

}  // namespace coord
