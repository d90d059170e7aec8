// Numbers of bytes, as people write and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace coord {

// "40GiB", "1.5 GB" or "0". Any other number needs its unit.
std::optional<double> parse_size(std::string_view text);

// "512 B", "3.5 KiB", "20.0 MiB".
std::string format_size(std::uint64_t bytes);

}  // namespace coord
