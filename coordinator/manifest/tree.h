// What a YAML file or a JSON line holds, with the place of every value.
#pragma once

#include <deque>

#include "coordinator/manifest/diagnostics.h"

namespace coord::manifest {

struct Value;

struct Member {
  const Value* key = nullptr;  // Always text.
  const Value* value = nullptr;
};

// Numbers and booleans stay text until a key reads them, so `3.10` keeps its zero.
struct Value {
  enum class Type { Empty, Text, List, Map };

  Type type = Type::Empty;
  bool merges = false;    // YAML's `<<`.
  bool anchored = false;  // It has a YAML anchor.
  Position at;
  std::string text;
  std::vector<const Value*> elements;
  std::vector<Member> members;

  [[nodiscard]] bool is(Type wanted) const { return type == wanted; }
  [[nodiscard]] const Value* find(std::string_view key) const;
};

// Owns values. An alias shares the value that it names.
using Values = std::deque<Value>;

// Builds a tree from a parser's events: applies merges, and reports keys that come twice.
class TreeBuilder {
 public:
  TreeBuilder(Values& values, Diagnostics& diagnostics)
      : values_(values), diagnostics_(diagnostics) {}

  Value& add_text(Position at, std::string text);
  Value& add_empty(Position at);
  void add_again(const Value& value);
  void open(Value::Type type, Position at);
  Value& close();

  [[nodiscard]] std::size_t depth() const { return open_.size(); }
  [[nodiscard]] bool expects_key() const;
  [[nodiscard]] const Value* root() const { return root_; }

 private:
  Value& add(Value::Type type, Position at);
  std::vector<Member> pair_up(const std::vector<const Value*>& keys_and_values);

  Values& values_;
  Diagnostics& diagnostics_;
  std::vector<Value*> open_;
  const Value* root_ = nullptr;
};

}  // namespace coord::manifest
