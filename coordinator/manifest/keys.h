// The table of suite keys. A new key is one row, in keys.cpp or in a file that key_rows.h serves.
#pragma once

#include <span>

#include "common/model/run_rules.h"
#include "coordinator/manifest/reader.h"

namespace coord::manifest {

struct Placed {
  std::string text;
  Position at;
};

// What the keys write to: a shard, and the values that only the planner needs.
struct Draft {
  Draft() {
    spec.demand.gpus = 1;
    spec.preloads_libraries = true;
  }

  ShardSpec spec;
  std::optional<int> nodes;
  std::optional<int> cpus;
  std::optional<int> ranks_per_node;
  bool tags_need_item = false;
  Strings if_changed;

  std::vector<Placed> targets;
  std::vector<Placed>
      written_targets;  // Of pytest: the same, each with its "::CASE" if it has one.
  Command list;
  Strings exclude;
  Each each = Each::None;

  std::vector<Placed> needs;
  SuiteRules rules;
  bool is_optional = false;
};

// Where the CASE of pytest's FILE::CASE starts, with its "::". Or else the size of `target`.
std::size_t start_of_case(std::string_view target);

// What a key's value looks like.
enum class Shape {
  Text,
  Texts,  // A list, or one value for a list of one.
  Integer,
  Flag,
  Duration,
  Command,
  Group,      // A map of `parts`, each of which is inherited on its own.
  Record,     // A map of `parts` that is replaced whole. One value stands for the first part.
  Variables,  // A map of free names, each of which is inherited on its own.
  Matrix,
  Overrides,
};

struct Key {
  std::string_view name;  // "logs.show" for a part.
  Shape shape;
  Level level;
  Kinds kinds;  // The suites in which it makes sense.
  std::string_view description;
  // Null where the shape says it all. A variable's name is `Reader::key`.
  void (*apply)(Reader& in, const Value& value, Draft& draft) = nullptr;
};

std::span<const Key> suite_keys();
const Key* find_key(std::string_view name);
// The names of a key's parts, or with an empty `parent` those of a suite's own keys.
const Names& key_names(std::string_view parent);

// Reports a name that no variable can have, or that coord sets itself.
bool check_variable_name(Reader& in, const Value& where, const std::string& name);

}  // namespace coord::manifest
