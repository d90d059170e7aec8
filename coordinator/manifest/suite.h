#pragma once

#include "coordinator/manifest/overrides.h"

namespace coord::manifest {

// A suite as it is written, with the defaults that hold for it.
struct Suite {
  std::string name;
  Position at;
  Kind kind = Kind::Run;
  Position kind_at;                // Of the value of `pytest`, `files` and so on.
  std::vector<BoundLayer> layers;  // Its own, and then the defaults.
  const Overrides* overrides = nullptr;
  Matrix matrix;  // Has one entry, without values, if the manifest gives none.
  Strings needs;
  SuiteRules rules;
  bool is_optional = false;

  [[nodiscard]] std::string id_of(const MatrixEntry& entry) const { return name + entry.label; }
  [[nodiscard]] bool is_overridden(std::string_view key) const {
    return overrides != nullptr && overrides->sets(key);
  }
};

}  // namespace coord::manifest
