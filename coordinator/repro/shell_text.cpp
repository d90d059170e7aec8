#include "coordinator/repro/shell_text.h"

#include <algorithm>
#include <cctype>

#include "common/base/result.h"

namespace coord {
namespace {

std::string change_line(const VariableChange& change) {
  using Action = VariableChange::Action;
  const auto& [action, name, value, separator] = change;
  const std::string word = script_word(value);
  switch (action) {
    case Action::Set: break;
    case Action::SetIfUnset:
      return fmt::format("[ -n \"${{{0}+set}}\" ] || export {0}={1}\n", name, word);
    case Action::Unset: return fmt::format("unset {}\n", name);
    case Action::Append:
      return fmt::format("export {0}=\"${{{0}:+${0}{1}}}\"{2}\n", name, separator, word);
    case Action::Prepend:
      return fmt::format("export {0}={2}\"${{{0}:+{1}${0}}}\"\n", name, separator, word);
  }
  return fmt::format("export {}={}\n", name, word);
}

}  // namespace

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

// No argument or variable can hold a zero byte, so those mark a stand-in.
std::string stand_in(std::string_view expansion) { return '\0' + std::string(expansion) + '\0'; }

NodeFolders script_folders() { return {stand_in("$COORD_ROOT"), stand_in("$COORD_OUT")}; }

std::string list_element(std::string_view variable, int index) {
  return fmt::format("$(echo \"${},\" | cut -d, -f{})", variable, index + 1);
}

std::string script_word(std::string_view text) {
  std::string word;
  bool is_stand_in = true;
  for (const std::string_view part : split(text, '\0')) {
    is_stand_in = !is_stand_in;
    if (!part.empty()) word += is_stand_in ? fmt::format("\"{}\"", part) : shell_word(part);
  }
  return word.empty() ? "''" : word;
}

std::string script_words(const Strings& texts) {
  Strings words;
  for (const std::string& text : texts) words.push_back(script_word(text));
  return join(words, " ");
}

std::string script_path(const NodeText& path) {
  const NodeFolders folders = script_folders();
  const std::string text = path.resolve(folders);
  if (path.resolve({"/", "/"}).starts_with('/')) return script_word(text);
  return script_word(text.empty() || text == "." ? folders.root : folders.root + "/" + text);
}

std::string script_command(const Command& command) {
  const TestLaunch launch = command_launch(command, script_folders());
  // Through env, so that the first word is always a program and never the shell's own.
  Strings words{"env", "--"};
  for (const VariableChange& value : launch.variables.list())
    words.push_back(value.name + "=" + value.value);
  return script_words(words) + " " + script_words(launch.argv);
}

std::string script_variables(const VariableChanges& changes) {
  std::string text;
  for (const VariableChange& change : changes.list()) {
    text += is_shell_name(change.name)
                ? change_line(change)
                : script_note(fmt::format("a shell can't set {}", quote(change.name)));
  }
  return text;
}

std::string script_note(std::string_view text) {
  return fmt::format("printf 'note: %s\\n' {} >&2\n", shell_word(one_line(text)));
}

}  // namespace coord
