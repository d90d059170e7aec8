#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "common/base/duration.h"
#include "common/base/fields.h"
#include "common/base/text.h"

namespace coord::page {

// Writes JSON that can stand inside a <script> element, straight into one string: a tree of a
// large run's cases would take many times as long.
class DataWriter {
 public:
  // Shown as in a terminal, and shortened in the middle.
  void text(std::string_view text, std::size_t max_bytes = 2000);

  template <class Value>
  void value(const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      token(value ? "true" : "false");
    } else if constexpr (std::is_arithmetic_v<Value>) {
      number(static_cast<double>(value));
    } else if constexpr (std::is_same_v<Value, Duration>) {
      number(to_seconds(value));
    } else if constexpr (std::is_enum_v<Value>) {
      text(name_of(value));
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      text(value);
    } else if constexpr (requires { value.has_value(); }) {
      value ? this->value(*value) : token("null");
    } else {
      list(value, [this](const auto& element) { this->value(element); });
    }
  }

  DataWriter& key(std::string_view name);
  template <class Value>
  void member(std::string_view name, const Value& held) {
    key(name).value(held);
  }

  template <class Fill>
  void object(const Fill& fill) {
    enclose('{', fill, '}');
  }
  template <class Fill>
  void array(const Fill& fill) {
    enclose('[', fill, ']');
  }
  template <class Range, class Write>
  void list(const Range& range, const Write& write) {
    array([&] {
      for (const auto& element : range) write(element);
    });
  }
  template <class Range, class Fill>
  void objects(const Range& range, const Fill& fill) {
    list(range, [&](const auto& element) { object([&] { fill(element); }); });
  }
  template <class... Values>
  void row(const Values&... values) {
    array([&] { (value(values), ...); });
  }

  [[nodiscard]] const std::string& json() const { return json_; }

 private:
  void token(std::string_view token);
  void number(double number);

  template <class Fill>
  void enclose(char open, const Fill& fill, char close) {
    token({&open, 1});
    needs_comma_ = false;
    fill();
    json_ += close;
    needs_comma_ = true;
  }

  std::string json_;
  bool needs_comma_ = false;
};

}  // namespace coord::page
