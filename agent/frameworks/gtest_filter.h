// Values for --gtest_filter. GoogleTest takes only one, so ours must include the user's.
#pragma once

#include "agent/process/launch.h"
#include "common/model/forecast.h"

namespace coord {

// What the last --gtest_NAME in the arguments and their flag files says, or else `value`.
std::string gtest_flag_of(const Launch& launch, std::string_view name, std::string value);

// The filter that a program is given by its variables, flags and flag files.
std::string gtest_filter_of(const Launch& launch);

// Selects these cases, even if that is none.
std::string gtest_filter_for(const Strings& ids);

// Selects those cases of `filter` that are in the share.
std::string narrow_gtest_filter(std::string_view filter, const CaseShare& share);

}  // namespace coord
