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

struct Hasher::State {
  crypto_generichash_state sodium;
};

Hasher::Hasher() : state_(std::make_shared<State>()) {
  start_sodium();
  crypto_generichash_init(&state_->sodium, nullptr, 0, sizeof(Digest));
}

void Hasher::add(std::string_view bytes) {
  crypto_generichash_update(&state_->sodium, reinterpret_cast<const unsigned char*>(bytes.data()),
                            bytes.size());
}

std::string Hasher::finish() {
  Digest digest{};
  crypto_generichash_final(&state_->sodium, digest.data(), digest.size());
  return hex(digest, 2 * digest.size());
}

std::string random_token() {
  start_sodium();
  Digest digest{};
  randombytes_buf(digest.data(), digest.size());
  return hex(digest, 16);
}

}  // namespace coord
