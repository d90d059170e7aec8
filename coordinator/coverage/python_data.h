#pragma once

#include "common/model/coverage_executed.h"
#include "common/os/files.h"

namespace coord {

// Writes a data file of coverage.py (schema 7). It looks files up by their absolute paths, unless
// the project set `relative_files`.
Result<> write_python_data(const fs::path& file, const Executed& executed, const fs::path& root);

}  // namespace coord
