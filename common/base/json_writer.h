// Appends JSON to a string, without blanks. It sets the commas; the caller keeps the nesting right.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace coord {

class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_(out) {}

  // With '{' or '[', and '}' or ']'.
  void open(char bracket);
  void close(char bracket);
  JsonWriter& key(std::string_view bytes);
  // A key that is known to need no escape.
  JsonWriter& identifier(std::string_view name);

  // Any bytes: see bytes_to_utf8.
  void string(std::string_view bytes);
  // For the readers of a report: a byte that isn't UTF-8 is written as \xNN.
  void text(std::string_view bytes);
  void boolean(bool value) { verbatim(value ? "true" : "false"); }
  void null() { verbatim("null"); }
  void integer(std::int64_t value);
  void natural(std::uint64_t value);
  // Null if it isn't finite.
  void real(double value);
  // A value that is JSON already.
  void verbatim(std::string_view json);

 private:
  void begin_value();
  void put_string(std::string_view bytes, std::string (*to_utf8)(std::string_view));

  std::string& out_;
  bool follows_value_ = false;
};

}  // namespace coord
