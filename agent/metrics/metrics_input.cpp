#include "agent/metrics/gauges.h"

#include "common/base/json.h"

namespace coord {
namespace {

std::string_view non_finite_at(std::string_view text) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (text.starts_with(word)) return word;
  }
  return {};
}

std::string quote_non_finite(std::string_view text) {
  std::string quoted;
  bool in_string = false;
  while (!text.empty()) {
    std::string_view piece = in_string ? "" : non_finite_at(text);
    if (piece.empty()) {
      piece = text.substr(0, in_string && text.front() == '\\' ? 2 : 1);
      in_string ^= piece == "\"";
      quoted += piece;
    } else {
      quoted += fmt::format("\"{}\"", piece);
    }
    text.remove_prefix(piece.size());
  }
  return quoted;
}

}  // namespace

Result<std::map<std::string, std::string>> parse_metrics_input(std::string_view text) {
  const auto json = parse_json(quote_non_finite(text));
  COORD_TRY(json);
  if (!json->is_object()) return fail("it must hold a JSON object, like {{\"NAME\": 1.5}}");
  std::map<std::string, std::string> members;
  for (const auto& [name, value] : json->get_ref<const Json::object_t&>()) {
    members[name] = value.is_string() ? value.get<std::string>() : json_text(value);
  }
  return members;
}

}  // namespace coord
