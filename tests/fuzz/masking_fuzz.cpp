// Masks and aliases, against a plain search. The input is a secret, a zero byte, and a text.
#include <algorithm>
#include <cstdint>

#include "common/base/check.h"
#include "coordinator/workspace/secret_values.h"

namespace coord {
namespace {

bool shows(std::string_view text, std::string_view secret) {
  const std::size_t piece = std::min(secret.size(), kSecretPieceBytes);
  for (std::size_t at = 0; at + piece <= secret.size(); ++at) {
    if (contains(text, secret.substr(at, piece))) return true;
  }
  return false;
}

void hide(std::string_view secret, std::string_view text) {
  const SecretValues secrets({{"S", std::string(secret)}});
  MaskedStream masking;
  MaskedStream aliasing;
  std::string masked;
  std::string aliased;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view piece = rest.substr(0, 1 + static_cast<unsigned char>(rest[0]) % 32);
    rest.remove_prefix(piece.size());
    masked += masking.feed(secrets.masker(), piece, rest.empty());
    aliased += secrets.aliased(aliasing, piece, rest.empty());
  }
  if (contains(text, "*")) {
    (void)secrets.restored(text);
  } else {
    COORD_CHECK(secrets.restored(aliased) == text, "an alias is restored wrongly");
  }
  // Other secrets can be spelt anew by a mask, or by the escapes that `printable` writes.
  const auto is_plain = [](char c) { return c > ' ' && c <= '~' && c != '*' && c != '\\'; };
  if (secret.size() < 8 || !std::all_of(secret.begin(), secret.end(), is_plain)) return;
  COORD_CHECK(!shows(masked, secret), "a piece of the secret shows");
  const std::string shown = printable(masked);
  COORD_CHECK(contains(shown, "\\") || !shows(shown, secret), "it shows once colours are dropped");
}

}  // namespace
}  // namespace coord

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (const std::size_t end = input.find('\0'); end != std::string_view::npos)
    coord::hide(input.substr(0, end), input.substr(end + 1));
  return 0;
}
