#pragma once

#include <string_view>

#include "common/coverage/source_coverage.h"

namespace coord {

// A package for each folder, and a class for each file.
std::string cobertura_text(const SourceCoverage& coverage, std::string_view root);

}  // namespace coord
