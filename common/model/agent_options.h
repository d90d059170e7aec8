// The settings that the flags of `coord agent` and `coord gpus` fill in.
#pragma once

#include <optional>

#include "common/base/text.h"
#include "common/model/xid.h"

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
  XidRules xids;
  std::optional<int> simulate_gpus;
  std::string simulate_file;  // An inventory that has a node of this name.
  int lifeline = -1;
  std::optional<int> attach;  // See agent/session/attachment.h.
};

struct GpusOptions {
  bool json = false;
};

}  // namespace coord
