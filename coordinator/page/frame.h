#pragma once

#include <string_view>

namespace coord::page {

// In the frame, where the JSON goes.
inline constexpr std::string_view kDataMark = "{{data}}";

// page.html, with its style and each page's scripts.
std::string_view report_frame();
std::string_view history_frame();

}  // namespace coord::page
