#pragma once

#include "common/base/fields.h"

namespace coord::manifest {

// How a suite finds its shards. Each is named after the key that chooses it.
enum class Kind { Pytest, Gtest, Ctest, Files, List, Run };
COORD_ENUM_NAMES(Kind, "pytest", "gtest", "ctest", "files", "list", "run")

class Kinds {
 public:
  template <class... Members>
  constexpr explicit Kinds(Members... members)
      : bits_((0U | ... | (1U << static_cast<unsigned>(members)))) {}

  [[nodiscard]] constexpr bool has(Kind kind) const { return (bits_ & Kinds(kind).bits_) != 0; }

 private:
  unsigned bits_;
};

inline constexpr Kinds kAllKinds{Kind::Pytest, Kind::Gtest, Kind::Ctest,
                                 Kind::Files,  Kind::List,  Kind::Run};
inline constexpr Kinds kWithItems{Kind::Pytest, Kind::Gtest, Kind::Ctest, Kind::Files, Kind::List};
inline constexpr Kinds kWithFiles{Kind::Pytest, Kind::Gtest, Kind::Files};
inline constexpr Kinds kWithCommand{Kind::Files, Kind::List, Kind::Run};
inline constexpr Kinds kFoundByAgent{Kind::Pytest, Kind::Ctest, Kind::List};

// On what a suite runs once each. The names are also those in its ids.
enum class Each { None, Node, Gpu, Pair };
COORD_ENUM_NAMES(Each, "none", "node", "gpu", "pair")

// For what a value is settled, and so which placeholders it may hold.
enum class Level {
  Manifest,  // None.
  Suite,     // vars
  Entry,     // Also matrix.
  Shard,     // Also file, name and match. Only these keys can differ from item to item.
};

}  // namespace coord::manifest
