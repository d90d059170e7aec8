// The table of the kinds of suite. A new framework is a name and a row here.
#pragma once

#include <algorithm>

#include "common/model/run_rules.h"

namespace coord::manifest {

// How a suite finds its shards. Each is named after the key that chooses it.
enum class Kind { Pytest, Gtest, Ctest, Files, List, Run };
COORD_ENUM_NAMES(Kind, "pytest", "gtest", "ctest", "files", "list", "run")

enum class Finder {
  Nothing,    // The suite is one shard.
  Glob,       // The coordinator matches its targets against the files.
  Discovery,  // An agent asks the framework.
  Listing,    // An agent runs the suite's own command.
};

struct KindRow {
  Kind kind;
  Framework framework = Framework::Command;
  Finder finder = Finder::Nothing;
  bool items_are_files = false;
  bool items_are_programs = false;
  bool has_one_target = false;
  bool lists_cases = false;             // A discovery can name the cases in its items.
  Strings NodeRules::*cargo = nullptr;  // Which tells what nodes need of its targets.
  std::string_view description;         // Of its key, if that names targets.
  // How the arguments start that leave cases out, with a blank between them.
  std::string_view selecting_flags;
};

// Where one layer of a suite has the keys of several, the earliest row decides.
inline constexpr auto kKindRows = std::to_array<KindRow>({
    {.kind = Kind::Pytest,
     .framework = Framework::Pytest,
     .finder = Finder::Discovery,
     .items_are_files = true,
     .lists_cases = true,
     .cargo = &NodeRules::python_tests,
     .description = "Paths or globs that pytest collects; each file is a shard.",
     .selecting_flags = "-k -m --deselect --ignore"},
    {.kind = Kind::Gtest,
     .framework = Framework::Gtest,
     .finder = Finder::Glob,
     .items_are_files = true,
     .items_are_programs = true,
     .lists_cases = true,
     .cargo = &NodeRules::programs,
     .description = "Globs of GoogleTest programs; each is a shard.",
     .selecting_flags = "--gtest_filter"},
    {.kind = Kind::Ctest,
     .framework = Framework::Ctest,
     .finder = Finder::Discovery,
     .has_one_target = true,
     .cargo = &NodeRules::builds,
     .description = "A CMake build folder; each of its tests is a shard.",
     .selecting_flags = "-R -E -L -I --tests- --exclude- --label-"},
    {.kind = Kind::Files,
     .finder = Finder::Glob,
     .items_are_files = true,
     .cargo = &NodeRules::items,
     .description = "Globs of files; `run` runs once for each."},
    {.kind = Kind::List, .finder = Finder::Listing},
    {.kind = Kind::Run},
});
static_assert(kKindRows.size() == enum_names(Kind{}).size(), "a kind lacks its row");

constexpr const KindRow& row_of(Kind kind) {
  return *std::find_if(kKindRows.begin(), kKindRows.end(),
                       [&](const KindRow& row) { return row.kind == kind; });
}

class Kinds {
 public:
  template <class... Members>
  constexpr explicit Kinds(Members... members)
      : bits_((0U | ... | (1U << static_cast<unsigned>(members)))) {}

  static constexpr Kinds where(bool (*holds)(const KindRow&)) {
    Kinds kinds;
    for (const KindRow& row : kKindRows) kinds.bits_ |= holds(row) ? Kinds(row.kind).bits_ : 0;
    return kinds;
  }

  [[nodiscard]] constexpr bool has(Kind kind) const { return (bits_ & Kinds(kind).bits_) != 0; }

 private:
  unsigned bits_;
};

inline constexpr Kinds kAllKinds = Kinds::where([](const KindRow&) { return true; });
inline constexpr Kinds kWithItems =
    Kinds::where([](const KindRow& row) { return row.finder != Finder::Nothing; });
inline constexpr Kinds kWithFiles =
    Kinds::where([](const KindRow& row) { return row.items_are_files; });
inline constexpr Kinds kWithCommand =
    Kinds::where([](const KindRow& row) { return row.framework == Framework::Command; });
inline constexpr Kinds kWithArgs =
    Kinds::where([](const KindRow& row) { return row.framework != Framework::Command; });
inline constexpr Kinds kWithCases =
    Kinds::where([](const KindRow& row) { return row.lists_cases; });
inline constexpr Kinds kFoundByAgent = Kinds::where([](const KindRow& row) {
  return row.finder == Finder::Discovery || row.finder == Finder::Listing;
});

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
