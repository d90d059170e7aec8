#include "common/base/json_layout.h"

namespace coord {

void write_texts(JsonWriter& out, const Strings& texts) {
  out.open('[');
  for (const std::string& text : texts) out.text(text);
  out.close(']');
}

std::string indent_json(std::string_view json, std::size_t step) {
  std::string text;
  std::size_t depth = 0;
  bool in_string = false;
  const auto break_line = [&] { (text += '\n').append(depth * step, ' '); };
  while (!json.empty()) {
    const bool is_pair =
        in_string ? json.starts_with('\\') : json.starts_with("{}") || json.starts_with("[]");
    const std::string_view piece = json.substr(0, is_pair ? 2 : 1);
    json.remove_prefix(piece.size());
    in_string ^= piece == "\"";
    if (!in_string && (piece == "}" || piece == "]")) {
      --depth;
      break_line();
    }
    text += piece;
    if (in_string) continue;
    if (piece == "{" || piece == "[") ++depth;
    if (piece == "{" || piece == "[" || piece == ",") break_line();
    if (piece == ":") text += ' ';
  }
  return text + '\n';
}

}  // namespace coord
