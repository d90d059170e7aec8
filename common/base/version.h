// The version of coord, as the build gives it.
#pragma once

#include <string_view>

namespace coord {

std::string_view version();

}  // namespace coord
