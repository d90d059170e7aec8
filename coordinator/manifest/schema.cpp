#include "coordinator/manifest/schema.h"

#include "common/base/json_fields.h"
#include "common/base/json_layout.h"
#include "coordinator/manifest/limits.h"
#include "coordinator/manifest/other_keys.h"

namespace coord::manifest {
namespace {

// An object, with the JSON text of each member.
using Members = std::map<std::string, std::string>;

std::string string_json(std::string_view text) { return to_json_text(std::string(text)); }

std::string object_json(const Members& members) {
  std::string text;
  JsonWriter out(text);
  out.open('{');
  for (const auto& [name, json] : members) out.key(name).verbatim(json);
  out.close('}');
  return text;
}

Members any_of(const std::vector<Members>& choices) {
  std::string text;
  JsonWriter out(text);
  out.open('[');
  for (const Members& choice : choices) out.verbatim(object_json(choice));
  out.close(']');
  return {{"anyOf", text}};
}

Members with(Members schema, const std::string& name, std::string json) {
  schema[name] = std::move(json);
  return schema;
}

Members defined(std::string_view name) {
  return {{"$ref", string_json(fmt::format("#/definitions/{}", name))}};
}

Members of_type(std::string_view type) { return {{"type", string_json(type)}}; }
Members one_of_values(std::string json) { return {{"enum", std::move(json)}}; }
Members list_of(const Members& element) {
  return with(of_type("array"), "items", object_json(element));
}
Members one_or_more(const Members& element) { return any_of({element, list_of(element)}); }
Members map_of(const Members& value) {
  return with(of_type("object"), "additionalProperties", object_json(value));
}
Members text_like(std::string_view pattern) {
  return with(of_type("string"), "pattern", string_json(pattern));
}

Members record_of(const Members& properties) {
  return {{"type", string_json("object")},
          {"additionalProperties", "false"},
          {"properties", object_json(properties)},
          {"patternProperties", R"({"^x-":true})"}};
}

// In this draft, whatever stands beside a $ref is passed over.
std::string described(Members schema, std::string_view description) {
  if (schema.contains("$ref")) schema = any_of({schema});
  return object_json(with(std::move(schema), "description", string_json(description)));
}

// The words that a key takes, learnt by letting it read one. Empty if its text is free.
Names choices_of(const Key& key) {
  const Source source("", "?");
  const Value value{.type = Value::Type::Text, .at = {&source, 0}, .text = "?"};
  Context context(real_disk(), kMaxShards);
  Draft draft;
  draft.spec.coverage = CoverageSpec();
  // The keys of a metric look for its name in their own.
  const std::string path = fmt::format("{}.name", key.name);
  Reader in(context, {}, path);
  key.apply(in, value, draft);
  return in.choices_offered();
}

Members schema_of_shape(Shape shape, std::string_view name);

Members other_keys_of(std::string_view parent) {
  Members properties;
  for (const OtherKey& key : other_keys(parent)) {
    Members schema = key.name == "suites"     ? map_of(defined("suite"))
                     : key.name == "defaults" ? defined("suite")
                                              : schema_of_shape(key.shape, key.name);
    properties[std::string(key.name)] = described(std::move(schema), key.description);
  }
  return properties;
}

Members suite_keys_of(std::string_view parent, bool for_some_shards) {
  Members properties;
  for (const std::string_view name : key_names(parent)) {
    const Key& key =
        *find_key(parent.empty() ? std::string(name) : fmt::format("{}.{}", parent, name));
    if (for_some_shards && key.level != Level::Shard) continue;
    const Names choices = key.shape == Shape::Text ? choices_of(key) : Names();
    Members schema =
        choices.empty()
            ? schema_of_shape(key.shape, key.name)
            : any_of({one_of_values(to_json_text(Strings(choices.begin(), choices.end()))),
                      defined("placeholder")});
    properties[std::string(name)] = described(std::move(schema), key.description);
  }
  return properties;
}

Members parts_of(std::string_view name) {
  // A service's `requires` and `container` have the parts of a suite's.
  if (name.starts_with("service.")) name.remove_prefix(name.find('.') + 1);
  return record_of(other_keys(name).empty() ? suite_keys_of(name, false) : other_keys_of(name));
}

Members schema_of_shape(Shape shape, std::string_view name) {
  switch (shape) {
    case Shape::Text: return defined("text");
    case Shape::Texts:
    case Shape::Command: return one_or_more(defined("text"));
    case Shape::Integer:
      return any_of({of_type("integer"), text_like(R"(^\s*\d+\s*$)"), defined("placeholder")});
    case Shape::Flag: return defined("flag");
    case Shape::Duration:
      return any_of({of_type("number"), text_like(R"(^\s*[\d.]|^none$)"), defined("placeholder")});
    case Shape::Group:
      return name == "metrics" ? map_of(any_of({parts_of(name), of_type("null")})) : parts_of(name);
    case Shape::Record: return any_of({parts_of(name), one_or_more(defined("text"))});
    case Shape::Variables: return map_of(defined("text"));
    case Shape::Matrix: return map_of(one_or_more(any_of({defined("text"), of_type("object")})));
    case Shape::Overrides: break;
  }
  return one_or_more(defined("override"));
}

}  // namespace

std::string json_schema() {
  Members rule = suite_keys_of("", true);
  rule["match"] = described(parts_of("match"), "Conditions that must all hold.");
  const Members flag =
      any_of({of_type("boolean"), one_of_values("[0,1]"), defined("placeholder"),
              text_like("^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo]([Nn]|["
                        "Ff][Ff])|0|1)$")});
  Members schema = record_of(other_keys_of(""));
  schema["$schema"] = string_json("http://json-schema.org/draft-07/schema#");
  schema["title"] = string_json("A manifest of coord");
  schema["definitions"] = object_json({
      // To the reader, numbers and booleans are text.
      {"text", R"({"type":["string","number","boolean"]})"},
      {"placeholder", object_json(text_like(R"(\$\{\{)"))},
      {"flag", object_json(flag)},
      {"suite", object_json(record_of(suite_keys_of("", false)))},
      {"override", object_json(with(record_of(rule), "required", R"(["match"])"))},
  });
  return indent_json(object_json(schema), 2);
}

}  // namespace coord::manifest
