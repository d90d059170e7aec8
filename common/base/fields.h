// Lets a type name its members, so that json_fields.h can store it without every header including
// that. These names are those of the journal and the wire: renaming one changes a format.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>

#define COORD_FIELDS(...)                                       \
  static constexpr std::string_view kFieldNames = #__VA_ARGS__; \
  template <class Tie = ::coord::TieFields>                     \
  auto fields() {                                               \
    return Tie::tie(__VA_ARGS__);                               \
  }                                                             \
  template <class Tie = ::coord::TieFields>                     \
  auto fields() const {                                         \
    return Tie::tie(__VA_ARGS__);                               \
  }

// Names the values of an enum, in their order.
#define COORD_ENUM_NAMES(Enum, ...) \
  constexpr auto enum_names(Enum) { return std::to_array<std::string_view>({__VA_ARGS__}); }

namespace coord {

// Through this, a unit pays for a struct's tuple only if it calls `fields`. Otherwise those tuples
// take a quarter of the build's time.
struct TieFields {
  template <class... Members>
  static std::tuple<Members&...> tie(Members&... members) {
    return {members...};
  }
};

template <class Enum>
requires std::is_enum_v<Enum>
constexpr std::string_view name_of(Enum value) {
  return enum_names(value).at(static_cast<std::size_t>(value));
}

}  // namespace coord
