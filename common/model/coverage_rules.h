// What the manifest and the command line say about coverage.
#pragma once

#include <optional>

#include "common/base/fields.h"
#include "common/base/text.h"

namespace coord {

enum class CoverageTool { Python, Gcov, Llvm };
COORD_ENUM_NAMES(CoverageTool, "python", "gcov", "llvm")

struct CoverageSpec {
  CoverageTool tool = CoverageTool::Python;
  std::string config;  // Relative to the root. Empty: the tool finds its own.
  Strings source;      // Folders relative to the root, or package names.
  std::optional<bool> branch;

  COORD_FIELDS(tool, config, source, branch)
};

// Percentages of lines.
struct CoverageGate {
  std::optional<double> min;
  std::optional<double> min_diff;

  COORD_FIELDS(min, min_diff)
};

struct CoverageOptions {
  std::string diff_base;

  COORD_FIELDS(diff_base)
};

}  // namespace coord
