#pragma once

#include "coordinator/manifest/tree.h"

namespace coord::manifest {

// The JSON object on one line of `source`, or null after a mistake. Its values are all placed at
// the start of the line.
const Value* parse_json_line(const Source& source, std::size_t number, Values& values,
                             Diagnostics& diagnostics);

}  // namespace coord::manifest
