// The keys that are not in the table of suite keys: those at the top level, and inside some values.
#pragma once

#include "coordinator/manifest/keys.h"

namespace coord::manifest {

struct OtherKey {
  std::string_view parent;  // Empty at the top level.
  std::string_view name;
  Shape shape;
  std::string_view description;
};

std::vector<OtherKey> other_keys(std::string_view parent);
Names other_key_names(std::string_view parent);

}  // namespace coord::manifest
