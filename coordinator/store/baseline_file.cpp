#include "coordinator/store/baseline_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include "common/base/json.h"

namespace coord {
namespace {

constexpr int kBaselineVersion = 1;
constexpr std::size_t kMaxBaselineBytes = 64 << 20;

Result<BaselineValue> parse_saved_value(const Json& json) {
  if (!json.contains("value") || !json["value"].is_number())
    return fail("needs a number, like {{\"value\": 1.5}}");
  if (json.contains("unit") && !json["unit"].is_string()) return fail("needs text as its \"unit\"");
  return BaselineValue{json["value"].get<double>(), utf8_to_bytes(json.value("unit", ""))};
}

// Reads each member of an object with `parse`. An error gains the name of its member.
template <class Value, class Parse>
Result<std::map<std::string, Value>> parse_members(const Json& json, Parse parse) {
  if (!json.is_object()) return fail("needs an object");
  std::map<std::string, Value> members;
  for (const auto& [name, inner] : json.get_ref<const Json::object_t&>()) {
    Result<Value> value = parse(inner);
    if (!value) return fail("> {} {}", quote(name), value.error().message);
    members[utf8_to_bytes(name)] = std::move(*value);
  }
  return members;
}

template <class Value, class Write>
std::string object_text(const std::map<std::string, Value>& members, int indent, Write write) {
  Strings lines;
  for (const auto& [name, value] : members)
    lines.push_back(fmt::format("{:{}}{}: {}", "", indent + 2, to_json_text(name), write(value)));
  return lines.empty() ? "{}" : fmt::format("{{\n{}\n{:{}}}}", join(lines, ",\n"), "", indent);
}

std::string saved_value_text(const BaselineValue& saved) {
  return fmt::format("{{\"value\": {}{}}}", saved.value,
                     saved.unit.empty() ? "" : ", \"unit\": " + to_json_text(saved.unit));
}

}  // namespace

Result<Baseline> parse_baseline(std::string_view text) {
  const auto json = parse_json(text);
  COORD_TRY(json);
  if (!json->contains("version") || !json->contains("shards"))
    return fail("it lacks \"version\" or \"shards\"");
  if (json->at("version") != kBaselineVersion) {
    return fail("its version is {}, and this coord reads version {}",
                shorten(json_text(json->at("version")), 40), kBaselineVersion);
  }
  auto baseline = parse_members<Baseline::mapped_type>(json->at("shards"), [](const Json& models) {
    return parse_members<BaselineValues>(models, [](const Json& values) {
      return parse_members<BaselineValue>(values, parse_saved_value);
    });
  });
  if (!baseline) return fail("\"shards\" {}", baseline.error().message);
  return baseline;
}

std::string baseline_text(const Baseline& baseline) {
  const std::string shards = object_text(baseline, 2, [](const auto& models) {
    return object_text(models, 4, [](const BaselineValues& values) {
      return object_text(values, 6, saved_value_text);
    });
  });
  return fmt::format("{{\n  \"version\": {},\n  \"shards\": {}\n}}\n", kBaselineVersion, shards);
}

Result<Baseline> read_baseline(const fs::path& file) {
  const auto text = read_file(file, kMaxBaselineBytes);
  COORD_TRY(text);
  auto baseline = parse_baseline(*text);
  if (!baseline)
    return fail("{} is not a baseline file: {}", one_line(file.native()), baseline.error().message);
  return baseline;
}

Result<Baseline> read_baseline_to_update(const fs::path& file) {
  if (!path_exists(file)) return Baseline{};
  if (!is_file(file)) return fail("{} is not a regular file", one_line(file.native()));
  std::error_code error;
  return fs::is_empty(file, error) ? Baseline{} : read_baseline(file);
}

Result<> update_baseline(const fs::path& file, const Baseline& news) {
  COORD_TRY(make_folders(file.parent_path()));
  // Runs that save side by side keep each other's entries, where the file system has locks. It is
  // the folder that is locked, since the file is replaced.
  const auto folder = open_file(file.parent_path(), O_RDONLY | O_DIRECTORY);
  if (folder) flock(folder->get(), LOCK_EX);
  auto baseline = read_baseline_to_update(file);
  COORD_TRY(baseline);
  for (const auto& [id, models] : news) {
    for (const auto& [model, values] : models) (*baseline)[id][model] = values;
  }
  return replace_file(file, baseline_text(*baseline));
}

}  // namespace coord
