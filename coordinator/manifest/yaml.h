#pragma once

#include "coordinator/manifest/tree.h"

namespace coord::manifest {

// The one document of `source`, or null if a mistake keeps it from being read. `bytes_left` is how
// large the tree may be with its aliases written out, and shrinks by its size.
const Value* parse_yaml(const Source& source, Values& values, std::size_t& bytes_left,
                        Diagnostics& diagnostics);

}  // namespace coord::manifest
