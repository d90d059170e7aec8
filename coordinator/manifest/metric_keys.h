#pragma once

#include "coordinator/manifest/layer.h"

namespace coord::manifest {

// Checks what only all of a shard's layers together can tell, and finds the sizes of its series.
void settle_metrics(const Winners& winners, const Scope& scope, Context& context, Draft& draft);

}  // namespace coord::manifest
