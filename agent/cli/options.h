#pragma once

#include <optional>
#include <variant>

#include "common/base/text.h"

namespace coord {

struct AgentOptions {
  std::string connect;
  std::string key_file;
  std::string name;
  std::string address;
  Strings labels;
  std::string work_dir;
  int jobs = 0;  // 0: the cores.
  bool once = false;
  std::optional<int> simulate_gpus;
  std::string simulate_file;  // An inventory that has a node of this name.
  int lifeline = -1;
  std::optional<int> attach;  // See attachment.h.
};

struct GpusOptions {
  bool json = false;
};

// An int is an exit code: help was printed, or the usage was wrong.
std::variant<AgentOptions, GpusOptions, int> parse_agent_command_line(int argc, char** argv);

}  // namespace coord
