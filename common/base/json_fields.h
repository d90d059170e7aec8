// JSON for the types that use fields.h, straight from and to the text.
//
// A member that is absent keeps its default and an unknown one is passed over, so members can be
// added to a format. Strings may hold any bytes (see bytes_to_utf8).
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>
#include <variant>
#include <vector>

#include "common/base/duration.h"
#include "common/base/fields.h"
#include "common/base/json_reader.h"
#include "common/base/json_writer.h"
#include "common/base/result.h"
#include "common/base/text.h"

namespace coord {
namespace json_detail {

template <class T, template <class...> class Template>
constexpr bool kIs = false;
template <template <class...> class Template, class... Args>
constexpr bool kIs<Template<Args...>, Template> = true;

template <class T>
constexpr std::size_t kFieldCount = std::tuple_size_v<decltype(std::declval<T&>().fields())>;

template <class T>
constexpr auto split_field_names() {
  std::array<std::string_view, kFieldCount<T>> names{};
  std::string_view rest = T::kFieldNames;
  for (std::string_view& name : names) {
    while (rest.front() == ',' || rest.front() == ' ') rest.remove_prefix(1);
    std::size_t length = 0;
    while (length < rest.size() && rest[length] != ',' && rest[length] != ' ') ++length;
    name = rest.substr(0, length);
    rest.remove_prefix(length);
  }
  return names;
}

template <class T>
constexpr auto kNames = split_field_names<T>();

template <class T>
bool is_empty(const T& value) {
  if constexpr (requires { value.empty(); }) return value.empty();
  if constexpr (kIs<T, std::optional>) return !value;
  if constexpr (std::is_arithmetic_v<T>) return value == T{};
  return false;
}

template <class T>
void write(JsonWriter& out, const T& value);
template <class T>
void read(JsonReader& in, T& value);

template <class T>
void write_member(JsonWriter& out, std::string_view name, const T& value, const T& preset) {
  if (!is_empty(value) || !is_empty(preset)) write(out.identifier(name), value);
}

template <class T, std::size_t... Index>
void write_members(JsonWriter& out, const T& value, std::index_sequence<Index...> /*members*/) {
  static const T preset{};
  [[maybe_unused]] static const auto presets = preset.fields();
  [[maybe_unused]] const auto members = value.fields();
  (write_member(out, kNames<T>[Index], std::get<Index>(members), std::get<Index>(presets)), ...);
}

template <class T>
void write_struct(JsonWriter& out, const T& value, std::string_view type) {
  out.open('{');
  if (!type.empty()) out.key("type").string(type);
  write_members(out, value, std::make_index_sequence<kFieldCount<T>>{});
  out.close('}');
}

template <class T>
void write(JsonWriter& out, const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    out.string(value);
  } else if constexpr (std::is_same_v<T, bool>) {
    out.boolean(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    out.real(value);
  } else if constexpr (std::is_unsigned_v<T>) {
    out.natural(value);
  } else if constexpr (std::is_integral_v<T>) {
    out.integer(value);
  } else if constexpr (std::is_same_v<T, Duration>) {
    out.integer(value.count());
  } else if constexpr (std::is_enum_v<T>) {
    out.string(name_of(value));
  } else if constexpr (kIs<T, std::optional>) {
    value ? write(out, *value) : out.null();
  } else if constexpr (kIs<T, std::pair>) {
    out.open('[');
    write(out, value.first);
    write(out, value.second);
    out.close(']');
  } else if constexpr (kIs<T, std::vector>) {
    out.open('[');
    for (const auto& element : value) write(out, element);
    out.close(']');
  } else if constexpr (kIs<T, std::map>) {
    out.open('{');
    for (const auto& [key, element] : value) write(out.key(key), element);
    out.close('}');
  } else if constexpr (kIs<T, std::variant>) {
    std::visit([&](const auto& held) { write_struct(out, held, held.kType); }, value);
  } else if constexpr (requires { value.encoded(); }) {
    out.string(value.encoded());
  } else {
    write_struct(out, value, {});
  }
}

// A member without its type, so that all structs share one loop.
struct Slot {
  template <class T>
  explicit Slot(T* target)
      : member(target),
        fill([](JsonReader& in, void* erased) { read(in, *static_cast<T*>(erased)); }) {}

  void* member;
  void (*fill)(JsonReader&, void*);
};

void read_members(JsonReader& in, std::span<const std::string_view> names,
                  std::span<const Slot> slots);
// The `type` of the object that comes next.
std::string peek_type(JsonReader in);

template <class... Types>
void read_variant(JsonReader& in, std::variant<Types...>& value) {
  const std::string type = peek_type(in);
  if (!((type == Types::kType && (read(in, value.template emplace<Types>()), true)) || ...))
    in.mismatch("a known type");
}

template <class T, class Wide>
T narrow(const JsonReader& in, Wide value) {
  if (!std::in_range<T>(value)) in.mismatch("a whole number in range");
  return static_cast<T>(value);
}

template <class First, class Second>
void read_pair(JsonReader& in, std::pair<First, Second>& value) {
  in.open('[');
  if (!in.has_more(']')) in.mismatch("a pair");
  read(in, value.first);
  if (!in.has_more(']')) in.mismatch("a pair");
  read(in, value.second);
  while (in.has_more(']')) in.skip();
}

template <class T>
void read(JsonReader& in, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = in.string();
  } else if constexpr (std::is_same_v<T, bool>) {
    value = in.boolean();
  } else if constexpr (std::is_floating_point_v<T>) {
    value = static_cast<T>(in.real());
  } else if constexpr (std::is_unsigned_v<T>) {
    value = narrow<T>(in, in.natural());
  } else if constexpr (std::is_integral_v<T>) {
    value = narrow<T>(in, in.integer());
  } else if constexpr (std::is_same_v<T, Duration>) {
    value = Duration(in.integer());
    if (value < Duration::zero() || value > kLongestDuration) in.mismatch("a duration in range");
  } else if constexpr (std::is_enum_v<T>) {
    static constexpr auto kValues = enum_names(T{});
    const auto found = std::find(kValues.begin(), kValues.end(), in.string());
    if (found == kValues.end()) in.mismatch("a known name");
    value = static_cast<T>(found - kValues.begin());
  } else if constexpr (kIs<T, std::optional>) {
    value.reset();
    if (!in.null()) read(in, value.emplace(typename T::value_type{}));
  } else if constexpr (kIs<T, std::pair>) {
    read_pair(in, value);
  } else if constexpr (kIs<T, std::vector>) {
    value.clear();
    for (in.open('['); in.has_more(']');) read(in, value.emplace_back());
  } else if constexpr (kIs<T, std::map>) {
    value.clear();
    for (in.open('{'); in.has_more('}');)
      read(in, value.try_emplace(value.end(), std::string(in.key()))->second);
  } else if constexpr (kIs<T, std::variant>) {
    read_variant(in, value);
  } else if constexpr (requires { value.encoded(); }) {
    value = T::from_encoded(std::string(in.string()));
  } else {
    using Slots = std::array<Slot, kFieldCount<T>>;
    read_members(in, kNames<T>,
                 std::apply([](auto&... all) { return Slots{Slot(&all)...}; }, value.fields()));
  }
}

}  // namespace json_detail

template <class T>
void append_json_text(std::string& text, const T& value) {
  JsonWriter out(text);
  json_detail::write(out, value);
}

template <class T>
std::string to_json_text(const T& value) {
  std::string text;
  append_json_text(text, value);
  return text;
}

// Takes any bytes, and never throws.
template <class T>
Result<T> from_json_text(std::string_view text) try {
  T value{};
  JsonReader in(text);
  json_detail::read(in, value);
  in.finish();
  return value;
} catch (const std::invalid_argument& error) {
  return fail("{}", error.what());
}

}  // namespace coord
