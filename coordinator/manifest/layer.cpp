#include "coordinator/manifest/layer.h"

#include <algorithm>

#include "coordinator/manifest/metric_keys.h"

namespace coord::manifest {
namespace {

// Each metric is a group of its own. One without keys is still declared.
void assign_metric(Layer& layer, const Key& key, const Member& metric, Context& context) {
  const std::string& name = metric.key->text;
  if (name.empty() || name != trim(name) || name != one_line(name)) {
    context.errors.add(metric.key->at, fmt::format("{} can't name a metric", quote(name)),
                       "use printable text on one line, like tokens_per_second");
    return;
  }
  const std::string path = fmt::format("{}.{}", key.name, name);
  std::vector<Member> parts;
  if (!metric.value->is(Value::Type::Empty))
    parts = Reader(context, {}, path).members(*metric.value, key_names(key.name));
  if (parts.empty()) layer.assignments.push_back({&key, metric.key, metric.value, path});
  for (const auto& [part, value] : parts) {
    layer.assignments.push_back({find_key(fmt::format("{}.{}", key.name, part->text)), part, value,
                                 fmt::format("{}.{}", path, part->text)});
  }
}

void assign(Layer& layer, const Key& key, const Member& member, Context& context) {
  const bool for_some_shards =
      layer.origin == Precedence::Line || layer.origin == Precedence::Override;
  if (for_some_shards && key.level != Level::Shard) {
    context.errors.add(
        member.key->at,
        fmt::format("{} holds for a whole suite, so {} can't set it", quote(key.name),
                    layer.origin == Precedence::Line ? "a listed item" : "an override"),
        "move it to the suite, or make a second suite");
    return;
  }
  Reader in(context, {}, key.name);
  if (key.name == "metrics") {
    if (!in.expect(*member.value, Value::Type::Map)) return;
    for (const Member& metric : member.value->members) assign_metric(layer, key, metric, context);
  } else if (key.shape == Shape::Group) {
    for (const Member& part : in.members(*member.value, key_names(key.name))) {
      assign(layer, *find_key(fmt::format("{}.{}", key.name, part.key->text)), part, context);
    }
  } else if (key.shape != Shape::Variables) {
    layer.assignments.push_back({&key, member.key, member.value});
  } else if (in.expect(*member.value, Value::Type::Map)) {
    for (const auto& [name, value] : member.value->members) {
      if (check_variable_name(in, *name, name->text)) {
        layer.assignments.push_back({&key, name, value});
      }
    }
  }
}

std::string kinds_of(const Key& key) {
  Strings names;
  for (std::size_t i = 0; i < enum_names(Kind{}).size(); ++i) {
    const auto kind = static_cast<Kind>(i);
    if (key.kinds.has(kind)) names.push_back(quote(name_of(kind)));
  }
  return join(names, ", ");
}

}  // namespace

const KeyValue* Layer::find(std::string_view key) const {
  const auto found = std::find_if(assignments.begin(), assignments.end(),
                                  [&](const KeyValue& each) { return each.key->name == key; });
  return found == assignments.end() ? nullptr : &*found;
}

Layer read_layer(const Value& map, Precedence origin, Context& context, std::string_view own_key) {
  Layer layer{origin, map.at};
  Names names = key_names({});
  if (!own_key.empty()) names.push_back(own_key);
  for (const Member& member : Reader(context, {}, {}).members(map, names)) {
    if (member.key->text != own_key) assign(layer, *find_key(member.key->text), member, context);
  }
  return layer;
}

void check_kind(const Layer& layer, Kind kind, Context& context) {
  for (const KeyValue& assignment : layer.assignments) {
    const Key& key = *assignment.key;
    if (key.kinds.has(kind)) continue;
    std::string hint = fmt::format("it goes with {}", kinds_of(key));
    if (key.name == "args") hint = "write the arguments into \"run\"";
    if (key.name == "run" || key.level == Level::Entry) hint += "; make a suite for each kind";
    context.errors.add(
        assignment.name->at,
        fmt::format("{} can't be used in a {} suite", quote(key.name), quote(name_of(kind))), hint);
  }
}

Winners::Winners(const std::vector<BoundLayer>& layers, std::optional<Kind> kind) {
  std::vector<bool> taken(suite_keys().size());
  std::unordered_set<std::string_view> variables;
  std::set<std::pair<const Key*, std::string_view>> paths;
  for (const BoundLayer& from : layers) {
    for (const KeyValue& assignment : from.layer->assignments) {
      const Key& key = *assignment.key;
      const auto index = static_cast<std::size_t>(&key - suite_keys().data());
      if (kind && !key.kinds.has(*kind)) continue;
      bool is_first = !taken[index];
      if (key.shape == Shape::Variables) is_first = variables.insert(assignment.name->text).second;
      if (!assignment.path.empty()) is_first = paths.emplace(&key, assignment.path).second;
      if (!is_first) continue;
      taken[index] = true;
      winners_.push_back({&assignment, from});
    }
  }
  sets_cwd_ = find("cwd") != nullptr;
}

const Winner* Winners::find(std::string_view key) const {
  const auto found = std::find_if(winners_.begin(), winners_.end(), [&](const Winner& each) {
    return each.assignment->key->name == key;
  });
  return found == winners_.end() ? nullptr : &*found;
}

Reader Winners::reader(const Winner& winner, Scope scope, Context& context) const {
  const Key& key = *winner.assignment->key;
  scope.level = key.level;
  scope.groups = winner.from.groups;
  scope.captures = winner.from.captures;
  scope.has_marker = winner.from.has_marker;
  scope.arguments = winner.from.arguments;
  scope.leaves_root = sets_cwd_;
  scope.takes_verbatim = winner.from.layer->origin == Precedence::Line;
  if (!winner.assignment->path.empty()) return {context, scope, winner.assignment->path};
  return {
      context, scope,
      key.shape == Shape::Variables ? std::string_view(winner.assignment->name->text) : key.name};
}

void Winners::apply(Level level, const Scope& scope, Context& context, Draft& draft) const {
  for (const Winner& winner : winners_) {
    const Key& key = *winner.assignment->key;
    if (context.exhausted()) return;
    if (key.level != level || key.apply == nullptr) continue;
    Reader in = reader(winner, scope, context);
    key.apply(in, *winner.assignment->value, draft);
  }
  if (level == Level::Shard && scope.entry != nullptr) settle_metrics(*this, scope, context, draft);
}

}  // namespace coord::manifest
