#include "coordinator/manifest/key_rows.h"

namespace coord::manifest {

std::span<const Key> metric_keys() { return {}; }

}  // namespace coord::manifest
