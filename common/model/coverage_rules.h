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
  bool python_too = false;    // Beside gcov or llvm.
  bool allow_killed = false;  // A process that loses its data leaves the coverage complete.
  // For gcov and llvm only.
  std::string program;  // gcov or llvm-cov. Empty: the one of that name.
  Strings build;        // Folders with the objects. Empty: the root.
  Strings exclude;      // Globs of source files.

  [[nodiscard]] bool measures_python() const { return tool == CoverageTool::Python || python_too; }
  [[nodiscard]] bool measures_native() const { return tool != CoverageTool::Python; }

  COORD_FIELDS(tool, config, source, branch, python_too, allow_killed, program, build, exclude)
};

// Percentages of lines.
struct CoverageGate {
  std::optional<double> min;
  std::optional<double> min_diff;

  COORD_FIELDS(min, min_diff)
};

struct CoverageOptions {
  std::string diff_base;
  bool no_gate = false;

  COORD_FIELDS(diff_base, no_gate)
};

}  // namespace coord
