// JSON for the types that use fields.h. This header is slow to compile: include it in few files.
//
// A member that is absent keeps its default and an unknown one is passed over, so members can be
// added to a format. Strings may hold any bytes (see bytes_to_utf8).
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <utility>
#include <variant>
#include <vector>

#include "common/base/duration.h"
#include "common/base/fields.h"
#include "common/base/result.h"
#include "common/base/text.h"

namespace coord {

using Json = nlohmann::json;

// Parses any bytes: refuses bad syntax and deep nesting, and never throws.
Result<Json> parse_json(std::string_view text);
std::string dump_json(const Json& json, int indent = -1);

namespace json_detail {

template <class T, template <class...> class Template>
constexpr bool kIs = false;
template <template <class...> class Template, class... Args>
constexpr bool kIs<Template<Args...>, Template> = true;

[[noreturn]] void mismatch(std::string_view expected);
std::string next_name(std::string_view& names);

template <class T>
bool is_empty(const T& value) {
  if constexpr (requires { value.empty(); }) return value.empty();
  if constexpr (kIs<T, std::optional>) return !value;
  if constexpr (std::is_arithmetic_v<T>) return value == T{};
  return false;
}

template <class T>
Json write(const T& value);
template <class T>
void read(const Json& json, T& value);

template <class T>
void write_member(Json& object, std::string_view& names, const T& value, const T& preset) {
  std::string name = next_name(names);
  if (is_empty(value) && is_empty(preset)) return;
  object[std::move(name)] = write(value);
}

template <class T>
void read_member(const Json& object, std::string_view& names, T& value) {
  if (const auto found = object.find(next_name(names)); found != object.end()) read(*found, value);
}

template <class T, std::size_t... Index>
Json write_struct(const T& value, std::index_sequence<Index...> /*members*/) {
  [[maybe_unused]] static const T preset{};
  Json object = Json::object();
  [[maybe_unused]] std::string_view names = T::kFieldNames;
  (write_member(object, names, std::get<Index>(value.fields()), std::get<Index>(preset.fields())),
   ...);
  return object;
}

template <class... Types>
void read_variant(const Json& json, std::variant<Types...>& value) {
  const auto& type = json.at("type").get_ref<const std::string&>();
  if (!((type == Types::kType && (read(json, value.template emplace<Types>()), true)) || ...)) {
    mismatch("a known type");
  }
}

template <class T>
T read_integer(const Json& json) {
  if (json.is_number_unsigned()) {
    if (std::in_range<T>(json.get<std::uint64_t>())) return json.get<T>();
  } else if (json.is_number_integer()) {
    if (std::in_range<T>(json.get<std::int64_t>())) return json.get<T>();
  }
  mismatch("a whole number in range");
}

template <class T>
Json write(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return bytes_to_utf8(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (std::is_same_v<T, Duration>) {
    return value.count();
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (kIs<T, std::optional>) {
    return value ? write(*value) : Json();
  } else if constexpr (kIs<T, std::pair>) {
    return Json::array({write(value.first), write(value.second)});
  } else if constexpr (kIs<T, std::vector>) {
    Json array = Json::array();
    for (const auto& element : value) array.push_back(write(element));
    return array;
  } else if constexpr (kIs<T, std::map>) {
    Json object = Json::object();
    for (const auto& [key, element] : value) object[bytes_to_utf8(key)] = write(element);
    return object;
  } else if constexpr (kIs<T, std::variant>) {
    return std::visit(
        [](const auto& held) {
          Json object = write(held);
          object["type"] = held.kType;
          return object;
        },
        value);
  } else if constexpr (requires { value.encoded(); }) {
    return write(value.encoded());
  } else {
    using Members = decltype(value.fields());
    return write_struct(value, std::make_index_sequence<std::tuple_size_v<Members>>{});
  }
}

template <class T>
void read(const Json& json, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = utf8_to_bytes(json.get_ref<const std::string&>());
  } else if constexpr (std::is_same_v<T, bool> || std::is_floating_point_v<T>) {
    value = json.get<T>();
  } else if constexpr (std::is_integral_v<T>) {
    value = read_integer<T>(json);
  } else if constexpr (std::is_same_v<T, Duration>) {
    value = Duration(read_integer<Duration::rep>(json));
    if (value < Duration::zero() || value > kLongestDuration) mismatch("a duration in range");
  } else if constexpr (std::is_enum_v<T>) {
    constexpr auto names = enum_names(T{});
    const auto found = std::find(names.begin(), names.end(), json.get_ref<const std::string&>());
    if (found == names.end()) mismatch("a known name");
    value = static_cast<T>(found - names.begin());
  } else if constexpr (kIs<T, std::optional>) {
    value.reset();
    if (!json.is_null()) read(json, value.emplace(typename T::value_type{}));
  } else if constexpr (kIs<T, std::pair>) {
    read(json.at(0), value.first);
    read(json.at(1), value.second);
  } else if constexpr (kIs<T, std::vector>) {
    value.clear();
    for (const Json& element : json.get_ref<const Json::array_t&>()) {
      read(element, value.emplace_back());
    }
  } else if constexpr (kIs<T, std::map>) {
    value.clear();
    for (const auto& [key, element] : json.get_ref<const Json::object_t&>()) {
      read(element, value[utf8_to_bytes(key)]);
    }
  } else if constexpr (kIs<T, std::variant>) {
    read_variant(json, value);
  } else if constexpr (requires { value.encoded(); }) {
    value = T::from_encoded(utf8_to_bytes(json.get_ref<const std::string&>()));
  } else {
    if (!json.is_object()) mismatch("an object");
    std::string_view names = T::kFieldNames;
    std::apply([&](auto&... members) { (read_member(json, names, members), ...); }, value.fields());
  }
}

}  // namespace json_detail

template <class T>
std::string to_json_text(const T& value) {
  return dump_json(json_detail::write(value));
}

template <class T>
Result<T> from_json_value(const Json& json) {
  try {
    T value{};
    json_detail::read(json, value);
    return value;
  } catch (const std::exception& error) {
    return fail("{}", error.what());
  }
}

template <class T>
Result<T> from_json_text(std::string_view text) {
  return parse_json(text).and_then([](const Json& json) { return from_json_value<T>(json); });
}

}  // namespace coord
