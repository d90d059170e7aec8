// The XML report that a suite asks GoogleTest for. A program writes only one report, and coord
// needs one that no other process touches, so the suite gets a copy of that.
#pragma once

#include "agent/process/launch.h"

namespace coord {

// Where `--gtest_output=setting` has this process write XML. None for another format.
std::optional<fs::path> gtest_report_place(std::string_view setting, const Launch& launch);

// A `place` that ends in a slash is a folder. Ranks after the first get their number in the name.
Result<> copy_gtest_report(const fs::path& report, fs::path place, const Launch& launch, int rank);

}  // namespace coord
