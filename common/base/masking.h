// Hides secrets in text. It knows them by their pieces, so no code that shortens or cleans text has
// to know of them, whether it runs before the masking or after it.
#pragma once

#include <functional>
#include <memory>

#include "common/base/text.h"

namespace coord {

inline constexpr std::string_view kMask = "***";
// Masking less would garble every log, and show the value by where the masks stand.
inline constexpr std::size_t kShortestSecret = 4;
inline constexpr std::size_t kSecretPieceBytes = 16;

// Finds each of its forms, any kSecretPieceBytes of one, and the shorter ends that stand beside the
// mark of a cut; also with colour codes between their characters. The cost of a byte of text
// doesn't depend on the forms' length. Copies share their tables, and may go to other threads.
class Masker {
 public:
  Masker() = default;
  explicit Masker(const Strings& forms);

  [[nodiscard]] bool empty() const { return !index_; }
  [[nodiscard]] std::string masked(std::string_view text) const;

 private:
  friend class MaskedStream;
  class Index;

  std::shared_ptr<const Index> index_;
};

// Masks a file that comes in pieces, by holding back an end that may turn out to be secret.
class MaskedStream {
 public:
  // What to write for a stretch of secret text, which may come in several parts.
  using Replace = std::function<std::string(std::string_view)>;

  // Without `replace`, each stretch becomes kMask.
  std::string feed(const Masker& masker, std::string_view bytes, bool is_last,
                   const Replace& replace = {});

 private:
  std::string held_;
  std::size_t done_ = 0;  // So much of `held_` is written already, or belongs to a mask that is.
  bool ends_in_mask_ = false;
};

// The length of the terminal escape or carriage return that starts `text`, or 0. It may be spelt
// out, as in `\x1b[0m`. One that `text` breaks off has the length of `text`.
std::size_t escape_length(std::string_view text);

}  // namespace coord
