// What the command line says about a run's shell. What concerns its core is in the journal.
#pragma once

#include "coordinator/nodes/node_source.h"

namespace coord {

struct RunSettings {
  NodeOptions nodes;
  Duration wait{};
  std::map<std::string, std::string> vars;
};

}  // namespace coord
