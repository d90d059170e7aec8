#include "common/base/json_reader.h"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "common/base/text.h"

namespace coord {
namespace {

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }

}  // namespace

void JsonReader::mismatch(std::string_view expected) const {
  throw std::invalid_argument(fmt::format("expected {} near byte {}", expected, at_ + 1));
}

char JsonReader::peek_past_blanks() {
  while (peek() == ' ' || peek() == '\n' || peek() == '\t' || peek() == '\r') ++at_;
  return peek();
}

void JsonReader::expect(char wanted) {
  if (peek_past_blanks() != wanted) mismatch(fmt::format("'{}'", wanted));
  ++at_;
}

bool JsonReader::take_word(std::string_view word) {
  if (peek_past_blanks() != word.front() || !text_.substr(at_).starts_with(word)) return false;
  at_ += word.size();
  return true;
}

void JsonReader::open(char bracket) {
  expect(bracket);
  if (++depth_ > kMaxJsonDepth) mismatch("less nesting");
  just_opened_ = true;
}

bool JsonReader::has_more(char closing) {
  const bool is_first = std::exchange(just_opened_, false);
  if (peek_past_blanks() == closing) {
    ++at_;
    --depth_;
    return false;
  }
  if (!is_first) expect(',');
  return true;
}

std::string_view JsonReader::key() {
  const std::string_view name = string();
  expect(':');
  return name;
}

std::string_view JsonReader::string() {
  expect('"');
  unescaped_.clear();
  while (true) {
    const std::string_view plain =
        text_.substr(at_, count_plain_ascii(text_.substr(at_), '"', '\\'));
    at_ += plain.size();
    if (peek() == '"') {
      ++at_;
      if (unescaped_.empty()) return plain;
      return unescaped_ = utf8_to_bytes(unescaped_ += plain);
    }
    unescaped_ += plain;
    if (peek() == '\\') {
      take_escape();
      continue;
    }
    const std::size_t length = utf8_length(text_.substr(at_));
    if (length == 0 || static_cast<unsigned char>(peek()) < 0x20) mismatch("text in UTF-8");
    unescaped_ += text_.substr(at_, length);
    at_ += length;
  }
}

char32_t JsonReader::take_code_unit() {
  constexpr std::size_t kLength = 6;
  const std::string_view escape = text_.substr(at_, kLength);
  const char* end = escape.data() + escape.size();
  std::uint16_t unit = 0;
  if (escape.size() < kLength || !escape.starts_with("\\u") ||
      std::from_chars(escape.data() + 2, end, unit, 16).ptr != end) {
    mismatch("an escape");
  }
  at_ += kLength;
  return unit;
}

void JsonReader::take_escape() {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  if (at_ + 1 < text_.size()) {
    if (const std::size_t found = kLetters.find(text_[at_ + 1]); found != std::string_view::npos) {
      unescaped_ += kMeanings[found];
      at_ += 2;
      return;
    }
  }
  char32_t point = take_code_unit();
  if (point >= 0xD800 && point <= 0xDFFF) {
    const char32_t low = point < 0xDC00 ? take_code_unit() : 0;
    if (low < 0xDC00 || low > 0xDFFF) mismatch("a pair of surrogates");
    point = 0x10000 + ((point - 0xD800) << 10) + (low - 0xDC00);
  }
  unescaped_ += utf8_of(point);
}

bool JsonReader::boolean() {
  if (take_word("true")) return true;
  if (!take_word("false")) mismatch("true or false");
  return false;
}

void JsonReader::take_digits() {
  if (!is_decimal_digit(peek())) mismatch("a number");
  while (is_decimal_digit(peek())) ++at_;
}

std::string_view JsonReader::take_number() {
  const auto take = [this](char one, char other) {
    const bool found = peek() == one || peek() == other;
    at_ += found ? 1 : 0;
    return found;
  };
  peek_past_blanks();
  const std::size_t start = at_;
  take('-', '-');
  if (!take('0', '0')) take_digits();
  if (take('.', '.')) take_digits();
  if (take('e', 'E')) {
    take('+', '-');
    take_digits();
  }
  return text_.substr(start, at_ - start);
}

std::int64_t JsonReader::integer() {
  const auto value = parse_number<std::int64_t>(take_number());
  if (!value) mismatch("a whole number in range");
  return *value;
}

std::uint64_t JsonReader::natural() {
  const auto value = parse_number<std::uint64_t>(take_number());
  if (!value) mismatch("a whole number in range");
  return *value;
}

double JsonReader::real() {
  const auto value = parse_number<double>(take_number());
  if (!value) mismatch("a number in range");
  return *value;
}

void JsonReader::skip() {
  const char first = peek_past_blanks();
  if (first == '{' || first == '[') {
    for (open(first); has_more(first == '{' ? '}' : ']'); skip()) {
      if (first == '{') key();
    }
  } else if (first == '"') {
    string();
  } else if (first == 't' || first == 'f') {
    boolean();
  } else if (!null()) {
    take_number();
  }
}

void JsonReader::finish() {
  peek_past_blanks();
  if (at_ != text_.size()) mismatch("the end");
}

}  // namespace coord
