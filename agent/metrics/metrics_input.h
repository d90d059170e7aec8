// The metrics.json that a test leaves in $COORD_OUT.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/base/result.h"

namespace coord {

// Each member as text. Takes the bare NaN and Infinity that Python writes, so that they fail by
// name.
Result<std::map<std::string, std::string>> parse_metrics_input(std::string_view text);

}  // namespace coord
