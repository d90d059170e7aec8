#include "coordinator/manifest/schema.h"

#include "common/base/json.h"
#include "coordinator/manifest/limits.h"
#include "coordinator/manifest/other_keys.h"

namespace coord::manifest {
namespace {

Json defined(std::string_view name) { return {{"$ref", fmt::format("#/definitions/{}", name)}}; }

Json any_of(std::vector<Json> choices) { return {{"anyOf", std::move(choices)}}; }
Json list_of(const Json& element) { return {{"type", "array"}, {"items", element}}; }
Json one_or_more(const Json& element) { return any_of({element, list_of(element)}); }
Json map_of(const Json& value) { return {{"type", "object"}, {"additionalProperties", value}}; }
Json text_like(std::string_view pattern) { return {{"type", "string"}, {"pattern", pattern}}; }
Json of_type(std::string_view type) { return {{"type", type}}; }

Json record_of(const Json& properties) {
  Json record = map_of(false);
  record["properties"] = properties;
  record["patternProperties"]["^x-"] = true;
  return record;
}

// In this draft, whatever stands beside a $ref is passed over.
Json described(Json schema, std::string_view description) {
  if (schema.contains("$ref")) schema = any_of({schema});
  schema["description"] = description;
  return schema;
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

Json schema_of_shape(Shape shape, std::string_view name);

Json other_keys_of(std::string_view parent) {
  Json properties = Json::object();
  for (const OtherKey& key : other_keys(parent)) {
    Json schema = key.name == "suites"     ? map_of(defined("suite"))
                  : key.name == "defaults" ? defined("suite")
                                           : schema_of_shape(key.shape, key.name);
    properties[std::string(key.name)] = described(std::move(schema), key.description);
  }
  return properties;
}

Json suite_keys_of(std::string_view parent, bool for_some_shards) {
  Json properties = Json::object();
  for (const std::string_view name : key_names(parent)) {
    const Key& key =
        *find_key(parent.empty() ? std::string(name) : fmt::format("{}.{}", parent, name));
    if (for_some_shards && key.level != Level::Shard) continue;
    const Names choices = key.shape == Shape::Text ? choices_of(key) : Names();
    Json schema = choices.empty() ? schema_of_shape(key.shape, key.name)
                                  : any_of({Json{{"enum", choices}}, defined("placeholder")});
    properties[std::string(name)] = described(std::move(schema), key.description);
  }
  return properties;
}

Json parts_of(std::string_view name) {
  return record_of(other_keys(name).empty() ? suite_keys_of(name, false) : other_keys_of(name));
}

Json schema_of_shape(Shape shape, std::string_view name) {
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
  Json schema = record_of(other_keys_of(""));
  schema["$schema"] = "http://json-schema.org/draft-07/schema#";
  schema["title"] = "A manifest of coord";
  Json& definitions = schema["definitions"];
  // To the reader, numbers and booleans are text.
  definitions["text"]["type"] = Json::array({"string", "number", "boolean"});
  definitions["placeholder"] = text_like(R"(\$\{\{)");
  definitions["flag"] =
      any_of({of_type("boolean"), Json{{"enum", Json::array({0, 1})}}, defined("placeholder"),
              text_like("^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo]([Nn]|["
                        "Ff][Ff])|0|1)$")});
  definitions["suite"] = record_of(suite_keys_of("", false));
  Json& rule = definitions["override"] = record_of(suite_keys_of("", true));
  rule["properties"]["match"] = described(parts_of("match"), "Conditions that must all hold.");
  rule["required"] = Json::array({"match"});
  return dump_json(schema, 2) + "\n";
}

}  // namespace coord::manifest
