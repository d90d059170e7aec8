#include "coordinator/manifest/tree.h"

#include <fmt/core.h>

#include <unordered_map>

namespace coord::manifest {

const Value* Value::find(std::string_view key) const {
  for (const Member& member : members) {
    if (member.key->text == key) return member.value;
  }
  return nullptr;
}

Value& TreeBuilder::add(Value::Type type, Position at) {
  Value& value = values_.emplace_back();
  value.type = type;
  value.at = at;
  add_again(value);
  return value;
}

Value& TreeBuilder::add_text(Position at, std::string text) {
  if (std::erase(text, '\0') > 0) {
    diagnostics_.add(at, "this text holds a NUL character",
                     "remove it: no argument, variable or path can hold one");
  }
  Value& value = add(Value::Type::Text, at);
  value.text = std::move(text);
  return value;
}

Value& TreeBuilder::add_empty(Position at) {
  // An empty value has no place of its own, so its key is cited.
  const bool has_key = !open_.empty() && open_.back()->is(Value::Type::Map) && !expects_key();
  return add(Value::Type::Empty, has_key ? open_.back()->elements.back()->at : at);
}

void TreeBuilder::add_again(const Value& value) {
  if (open_.empty()) {
    root_ = &value;
  } else {
    open_.back()->elements.push_back(&value);
  }
}

void TreeBuilder::open(Value::Type type, Position at) { open_.push_back(&add(type, at)); }

Value& TreeBuilder::close() {
  Value& value = *open_.back();
  open_.pop_back();
  if (value.is(Value::Type::Map)) {
    const std::vector<const Value*> keys_and_values = std::move(value.elements);
    value.elements.clear();
    value.members = pair_up(keys_and_values);
  }
  return value;
}

bool TreeBuilder::expects_key() const {
  return !open_.empty() && open_.back()->is(Value::Type::Map) &&
         open_.back()->elements.size() % 2 == 0;
}

std::vector<Member> TreeBuilder::pair_up(const std::vector<const Value*>& keys_and_values) {
  std::vector<Member> written;
  std::unordered_map<std::string_view, const Value*> keys;
  for (std::size_t i = 0; i + 1 < keys_and_values.size(); i += 2) {
    const Value& key = *keys_and_values[i];
    if (!key.is(Value::Type::Text)) {
      diagnostics_.add(key.at, "a key must be text", "put it in quotes");
    } else if (const auto [first, fresh] = keys.emplace(key.text, &key); fresh) {
      written.push_back({&key, keys_and_values[i + 1]});
    } else {
      diagnostics_.add(key.at,
                       fmt::format("duplicate key {}: it is already set at {}", quote(key.text),
                                   file_and_line(first->second->at)),
                       key.merges ? "merge several maps with one list: <<: [*first, *second]"
                                  : "remove one of them, or give it another name");
    }
  }
  // A written key beats a merged one, and an earlier merged map beats a later one.
  std::vector<Member> members;
  for (const Member& member : written) {
    if (!member.key->merges) {
      members.push_back(member);
      continue;
    }
    const bool several = member.value->is(Value::Type::List);
    for (const Value* map : several ? member.value->elements : std::vector{member.value}) {
      if (!map->is(Value::Type::Map)) {
        diagnostics_.add(member.key->at, "\"<<\" takes a map or a list of maps",
                         "write <<: *name, where &name marks a map");
      }
      for (const Member& merged : map->members) {
        if (keys.try_emplace(merged.key->text, merged.key).second) members.push_back(merged);
      }
    }
  }
  return members;
}

}  // namespace coord::manifest
