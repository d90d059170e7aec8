// Turns the slots that CTest's tests ask for into shares of a GPU, and into the ids of other
// resources.
#pragma once

#include "common/model/findings.h"
#include "common/os/files.h"

namespace coord {

// The name of the resource spec file, or empty. As in ctest, one in `args` wins over CMake's.
std::string ctest_resource_spec(const fs::path& build_folder, const Strings& args);

// Gives a share to each test that wants part of a single GPU. `items` come from
// read_ctest_listing, for a ctest that ran in `build_folder` with `args`.
Result<> set_ctest_shares(std::vector<FoundItem>& items, const fs::path& build_folder,
                          const Strings& args);

// Gives each test its other resources from the spec file, if there is one.
Result<> set_ctest_resources(std::vector<FoundItem>& items, const fs::path& build_folder,
                             const Strings& args);

}  // namespace coord
