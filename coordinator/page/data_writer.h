#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "common/base/duration.h"
#include "common/base/fields.h"
#include "common/base/json_writer.h"
#include "common/base/text.h"

namespace coord::page {

// The page's JSON, written as it comes: a tree of a large run's cases would take many times as
// long.
class DataWriter {
 public:
  DataWriter() = default;
  DataWriter(const DataWriter&) = delete;
  DataWriter& operator=(const DataWriter&) = delete;

  // Shown as in a terminal, and shortened in the middle.
  void text(std::string_view text, std::size_t max_bytes = 2000);

  template <class Value>
  void value(const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      writer_.boolean(value);
    } else if constexpr (std::is_integral_v<Value>) {
      writer_.integer(static_cast<std::int64_t>(value));
    } else if constexpr (std::is_floating_point_v<Value>) {
      writer_.real(value);
    } else if constexpr (std::is_same_v<Value, Duration>) {
      writer_.real(to_seconds(value));
    } else if constexpr (std::is_enum_v<Value>) {
      text(name_of(value));
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      text(value);
    } else if constexpr (requires { value.has_value(); }) {
      value ? this->value(*value) : writer_.null();
    } else {
      list(value, [this](const auto& element) { this->value(element); });
    }
  }

  DataWriter& key(std::string_view name) {
    writer_.key(name);
    return *this;
  }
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

  [[nodiscard]] std::size_t size() const { return json_.size(); }
  // The whole page, from one of frame.h's.
  [[nodiscard]] std::string set_in(std::string_view frame) const;

 private:
  template <class Fill>
  void enclose(char open, const Fill& fill, char close) {
    writer_.open(open);
    fill();
    writer_.close(close);
  }

  std::string json_;
  JsonWriter writer_{json_};
};

}  // namespace coord::page
