// For the files that hold rows of the key table.
#pragma once

#include <array>

#include "coordinator/manifest/keys.h"

// The parameters of `Key::apply`.
#define APPLY [](Reader & in, const Value& value, [[maybe_unused]] Draft& draft)

namespace coord::manifest {

inline constexpr int kMaxCount = 65'536;  // Of nodes, CPUs and ranks.
inline constexpr Kinds kMayRunPython{Kind::Pytest, Kind::Ctest, Kind::Files, Kind::List, Kind::Run};

template <class Target, class Read>
void set(Target& target, std::optional<Read> read) {
  if (read) target = std::move(*read);
}

template <class Enum>
void read_enum(Reader& in, const Value& value, Enum& target) {
  static constexpr auto kNames = enum_names(Enum{});
  if (const auto index = in.choice(value, {kNames.begin(), kNames.end()})) {
    target = static_cast<Enum>(*index);
  }
}

// For Shape::Record.
void read_record(Reader& in, const Value& value, Draft& draft);

std::span<const Key> launch_keys();
std::span<const Key> service_keys();
std::span<const Key> metric_keys();
std::span<const Key> coverage_keys();
std::span<const Key> schedule_keys();

}  // namespace coord::manifest
