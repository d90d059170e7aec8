#pragma once

#include <string>
#include <string_view>

namespace coord {

// The first `digits` (at most 32) hexadecimal digits of the 16-byte BLAKE2b hash.
std::string short_hash(std::string_view bytes, std::size_t digits);

// 16 random hexadecimal digits.
std::string random_token();

}  // namespace coord
