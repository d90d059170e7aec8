#include "common/base/hash.h"

#include <sodium.h>

#include <array>

#include "common/base/check.h"

namespace coord {
namespace {

using Digest = std::array<unsigned char, 16>;

void start_sodium() {
  static const bool started = sodium_init() >= 0;
  COORD_CHECK(started, "libsodium did not start");
}

std::string hex(const Digest& digest, std::size_t digits) {
  std::array<char, 2 * sizeof(Digest) + 1> text{};
  sodium_bin2hex(text.data(), text.size(), digest.data(), digest.size());
  return std::string(text.data()).substr(0, digits);
}

}  // namespace

std::string short_hash(std::string_view bytes, std::size_t digits) {
  start_sodium();
  Digest digest{};
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), nullptr,
                     0);
  return hex(digest, digits);
}

std::string random_token() {
  start_sodium();
  Digest digest{};
  randombytes_buf(digest.data(), digest.size());
  return hex(digest, 16);
}

}  // namespace coord
