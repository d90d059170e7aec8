// The strict JSON reader behind json_fields.h.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace coord {

inline constexpr int kMaxJsonDepth = 64;

// Reads JSON a value at a time, in the order of the text, and builds no tree. Whatever isn't valid,
// or isn't what was asked for, throws std::invalid_argument. A copy keeps the place.
class JsonReader {
 public:
  explicit JsonReader(std::string_view text) : text_(text) {}

  // With '{' or '['. Then, while `has_more` with '}' or ']', read an element, or a key and a value.
  void open(char bracket);
  bool has_more(char closing);
  std::string_view key();

  // Any bytes: see utf8_to_bytes. It lasts until the next key or string is read.
  std::string_view string();
  bool boolean();
  // Reads nothing unless it is null.
  bool null() { return take_word("null"); }
  std::int64_t integer();
  std::uint64_t natural();
  double real();
  void skip();
  // Only blanks may be left.
  void finish();

  [[noreturn]] void mismatch(std::string_view expected) const;

 private:
  // The next character, or NUL at the end.
  [[nodiscard]] char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  char peek_past_blanks();
  void expect(char wanted);
  bool take_word(std::string_view word);
  void take_digits();
  std::string_view take_number();
  char32_t take_code_unit();
  void take_escape();

  std::string_view text_;
  std::size_t at_ = 0;
  int depth_ = 0;
  bool just_opened_ = false;
  std::string unescaped_;
};

}  // namespace coord
