// A run's secrets as text: the ways in which they get spelt, and their aliases.
//
// An alias hides a secret in a name that must still work. It says where the hidden text is found,
// so names that differ keep differing, and whoever has the secrets can restore them, in any run:
//
//   ***(TOKEN)   the value   ***(TOKEN,2)   its spelling 2   ***(TOKEN,0,10,20)   20 bytes from 10
#pragma once

#include <map>

#include "common/base/masking.h"

namespace coord {

class SecretValues {
 public:
  SecretValues() = default;
  explicit SecretValues(const std::map<std::string, std::string>& by_name);

  [[nodiscard]] bool empty() const { return forms_.empty(); }
  // Each spelling of each value, and of each of its lines.
  [[nodiscard]] const Strings& forms() const { return forms_; }
  [[nodiscard]] const Masker& masker() const { return masker_; }

  [[nodiscard]] std::string masked(std::string_view text) const { return masker_.masked(text); }
  [[nodiscard]] std::string aliased(std::string_view text) const;
  // The same for a file that comes in pieces.
  std::string aliased(MaskedStream& stream, std::string_view bytes, bool is_last) const;
  [[nodiscard]] std::string restored(std::string_view text) const;

 private:
  struct Alias {
    std::string text;
    std::size_t covers = 0;
  };

  [[nodiscard]] Alias longest_alias(std::string_view text) const;
  [[nodiscard]] std::string aliases_for(std::string_view stretch) const;
  [[nodiscard]] std::optional<std::string_view> meaning_of(std::string_view address) const;

  std::map<std::string, Strings, std::less<>> spellings_;  // By name.
  Strings forms_;
  Masker masker_;
};

// True if `text` may hold an alias.
bool has_alias(std::string_view text);

}  // namespace coord
