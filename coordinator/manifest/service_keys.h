// The `service` of a shard, once all of its keys have been read.
#pragma once
#include "coordinator/manifest/layer.h"

namespace coord::manifest {

// Gives the service what it takes from its shard, and the shard its default of no GPU.
void settle_service(const Winners& winners, ShardSpec& spec);

}  // namespace coord::manifest
