// What a build folder tells ctest besides its tests: CTestCustom.cmake, and a default time limit.
#pragma once

#include "agent/frameworks/ctest_listing.h"
#include "common/os/files.h"

namespace coord {

// ctest runs the commands of a CTestCustom.cmake even when it only lists. If `build_folder` has
// such a file, this makes a folder in which ctest lists the same tests, and notes the commands.
// Returns the folder to list in.
Result<fs::path> prepare_ctest_listing(const fs::path& build_folder, const fs::path& stand_in);

// After ctest has listed, with `args`.
CtestSettings read_ctest_settings(const fs::path& build_folder, const fs::path& stand_in,
                                  const Strings& args);

}  // namespace coord
