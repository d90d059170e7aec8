#pragma once

#include <string_view>

namespace coord {

std::string_view version();

}  // namespace coord
