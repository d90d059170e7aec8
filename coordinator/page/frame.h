#pragma once

#include <string_view>

namespace coord::page {

// In the frame, where the run's JSON goes.
inline constexpr std::string_view kDataMark = "{{data}}";

// page.html, with its style and its scripts.
std::string_view frame();

}  // namespace coord::page
