// The keys that one place sets, and how such places combine into a shard's settings.
#pragma once

#include "coordinator/manifest/keys.h"

namespace coord::manifest {

enum class Precedence { Defaults, Suite, Line, Override };

// One value that is inherited as a whole: a key, a part of a group, or a variable.
struct KeyValue {
  const Key* key = nullptr;
  const Value* name = nullptr;
  const Value* value = nullptr;
  std::string path;  // Only under `metrics`, with the metric's name: "metrics.busbw.min".
};

struct Layer {
  Precedence origin = Precedence::Suite;
  Position at;
  std::vector<KeyValue> assignments;

  [[nodiscard]] const KeyValue* find(std::string_view key) const;
};

// Checks the names of the keys. Their values are checked when they are applied. `own_key` is one
// that the caller reads itself.
Layer read_layer(const Value& map, Precedence origin, Context& context,
                 std::string_view own_key = {});

// Reports the keys that make no sense in a suite of this kind.
void check_kind(const Layer& layer, Kind kind, Context& context);

// A layer as it holds for one shard.
struct BoundLayer {
  const Layer* layer = nullptr;
  std::optional<int> groups;
  const Strings* captures = nullptr;
  bool has_marker = false;
  const MarkerArguments* arguments = nullptr;
};

struct Winner {
  const KeyValue* assignment = nullptr;
  BoundLayer from;
};

// For each key, the assignment that counts.
class Winners {
 public:
  // The strongest layer comes first. Keys that make no sense for `kind` are passed over.
  Winners(const std::vector<BoundLayer>& layers, std::optional<Kind> kind);

  [[nodiscard]] const Winner* find(std::string_view key) const;
  [[nodiscard]] const std::vector<Winner>& all() const { return winners_; }

  // Applies the keys of one level.
  void apply(Level level, const Scope& scope, Context& context, Draft& draft) const;
  [[nodiscard]] Reader reader(const Winner& winner, Scope scope, Context& context) const;

 private:
  std::vector<Winner> winners_;
  bool sets_cwd_ = false;
};

}  // namespace coord::manifest
