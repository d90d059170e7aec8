#pragma once

#include "common/base/text.h"
#include "common/os/files.h"

namespace coord {

inline constexpr const char* kDefaultManifest = "coord.yaml";

struct FirstManifest {
  std::string text;
  Strings suites;  // A line about each.
  Strings warnings;
  bool uses_gpus = false;
};

// For the project in `root`. Fails if it finds no tests there.
Result<FirstManifest> draft_manifest(const fs::path& root);

}  // namespace coord
