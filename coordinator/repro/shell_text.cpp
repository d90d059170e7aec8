#include "coordinator/repro/shell_text.h"

#include <algorithm>
#include <cctype>

#include "common/base/result.h"

namespace coord {

bool is_shell_name(std::string_view name) {
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         std::all_of(name.begin(), name.end(),
                     [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

bool is_shell_name_glob(std::string_view glob) {
  std::string plain = "_" + std::string(glob);
  std::erase_if(plain, [](char c) { return c == '*' || c == '?'; });
  return !glob.empty() && is_shell_name(plain);
}

std::string script_word(const NodeText& text) {
  // No argument can hold a zero byte, so those mark the folders.
  using namespace std::string_literals;
  const std::string marked = text.resolve({"\0r\0"s, "\0o\0"s});
  std::string word;
  bool is_folder = true;
  for (const std::string_view part : split(marked, '\0')) {
    is_folder = !is_folder;
    if (is_folder) {
      word += part == "r" ? R"("$COORD_ROOT")" : R"("$COORD_OUT")";
    } else if (!part.empty()) {
      word += shell_word(part);
    }
  }
  return word.empty() ? "''" : word;
}

std::string script_path(const NodeText& path) {
  if (path.resolve({"/", "/"}).starts_with('/')) return script_word(path);
  NodeText whole = NodeText::root();
  if (!path.empty() && path.encoded() != ".") (whole += NodeText::literal("/")) += path;
  return script_word(whole);
}

std::string script_command(const Command& command) {
  // Through env, so that the first word is always a program and never the shell's own.
  Strings words{"env", "--"};
  for (const auto& [name, value] : command.values)
    words.push_back(shell_word(name) + "=" + script_word(value));
  for (const NodeText& word : command.argv) words.push_back(script_word(word));
  return join(words, " ");
}

std::string script_note(std::string_view text) {
  return fmt::format("printf 'note: %s\\n' {} >&2\n", shell_word(one_line(text)));
}

}  // namespace coord
