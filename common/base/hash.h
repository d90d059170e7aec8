// Hashes of contents, and random tokens.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace coord {

// The first `digits` (at most 32) hexadecimal digits of the 16-byte BLAKE2b hash.
std::string short_hash(std::string_view bytes, std::size_t digits);

// The same hash, of bytes that come in pieces.
class Hasher {
 public:
  Hasher();
  void add(std::string_view bytes);
  // All 32 digits.
  std::string finish();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// 16 random hexadecimal digits.
std::string random_token();

}  // namespace coord
