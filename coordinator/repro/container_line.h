#pragma once

#include "coordinator/repro/repro.h"

namespace coord {

// Shell that runs `script` in the shard's container, with the flags that an agent gives the engine.
std::string container_line(const Repro& repro, const std::string& script);

}  // namespace coord
