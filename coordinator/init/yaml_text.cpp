#include "coordinator/init/yaml_text.h"

#include <algorithm>
#include <cctype>

namespace coord {

bool fits_manifest(std::string_view text) {
  return one_line(text) == text && valid_utf8(text) == text && !contains(text, "${{");
}

std::string yaml_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '/' || c == '-';
  };
  if (!text.empty() && text[0] != '-' && std::all_of(text.begin(), text.end(), is_plain) &&
      !contains(Strings{"null", "Null", "NULL"}, text)) {
    return std::string(text);
  }
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
  return quoted + "'";
}

std::string yaml_list(const Strings& texts) {
  Strings words;
  for (const std::string& text : texts) words.push_back(yaml_word(text));
  return "[" + join(words, ", ") + "]";
}

std::string literal_glob(std::string_view path) {
  std::string glob;
  for (const char c : path) {
    if (std::string_view("\\*?[]{}").find(c) != std::string_view::npos) glob += '\\';
    glob += c;
  }
  return glob;
}

}  // namespace coord
