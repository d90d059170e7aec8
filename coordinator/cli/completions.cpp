#include <fmt/core.h>

#include <algorithm>

#include "coordinator/cli/usage.h"

namespace coord {
namespace {

// What a shell can offer for a value.
struct Completion {
  enum class Paths { None, Folders, Files };
  Paths paths = Paths::None;
  Strings words;
};

Completion offer_for(const FlagUsage& flag) {
  Completion offer;
  for (const std::string_view form : split(flag.value.empty() ? flag.names[0] : flag.value, '|')) {
    const auto is_small = [](char c) { return c >= 'a' && c <= 'z'; };
    if (contains(Strings{"FILE", "PATH", "MANIFEST", "PROGRAMS"}, form)) {
      offer.paths = Completion::Paths::Files;
    } else if (form == "DIR" || form == "RUN") {
      offer.paths = Completion::Paths::Folders;
    } else if (std::all_of(form.begin(), form.end(), is_small)) {
      offer.words.emplace_back(form);
    }
  }
  return offer;
}

Completion offer_for_arguments(const CommandUsage& command) {
  Completion offer =
      command.arguments.empty() ? Completion{} : offer_for(command.arguments.front());
  for (const CommandUsage& inner : command.commands) offer.words.push_back(inner.last_word());
  return offer;
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string bash_offer(const Completion& offer) {
  if (offer.paths == Completion::Paths::Files) return "compopt -o default 2>/dev/null";
  if (offer.paths == Completion::Paths::Folders) return "compopt -o dirnames 2>/dev/null";
  return fmt::format("words='{}'", join(offer.words, " "));
}

std::string zsh_offer(const Completion& offer) {
  if (offer.paths == Completion::Paths::Files) return "_files";
  if (offer.paths == Completion::Paths::Folders) return "_files -/";
  return offer.words.empty() ? " " : fmt::format("({})", join(offer.words, " "));
}

std::string zsh_function(const CommandUsage& command) {
  std::string name = "_" + command.name;
  std::replace(name.begin(), name.end(), ' ', '_');
  return name;
}

std::string fish_word(std::string_view text) { return "'" + with_backslashes(text, "\\'") + "'"; }

std::string fish_offer(const Completion& offer) {
  if (offer.paths == Completion::Paths::Files) return " -F";
  if (offer.paths == Completion::Paths::Folders) return " -a '(__fish_complete_directories)'";
  return offer.words.empty() ? "" : " -a " + fish_word(join(offer.words, " "));
}

}  // namespace

std::vector<const CommandUsage*> all_commands(const CommandUsage& top) {
  std::vector<const CommandUsage*> all{&top};
  for (const CommandUsage& command : top.commands) {
    const auto below = all_commands(command);
    all.insert(all.end(), below.begin(), below.end());
  }
  return all;
}

std::string bash_completions(const CommandUsage& top) {
  Strings names;
  std::string cases;
  for (const CommandUsage* command : all_commands(top)) {
    names.push_back("'" + command->name + "'");
    Strings flags;
    for (const FlagUsage& flag : command->flags) {
      flags.insert(flags.end(), flag.names.begin(), flag.names.end());
      if (!flag.takes_value) continue;
      for (const std::string& name : flag.names)
        cases +=
            fmt::format("    '{}:{}:'*) {} ;;\n", command->name, name, bash_offer(offer_for(flag)));
    }
    cases += fmt::format("    '{}:'*:-) words='{}' ;;\n", command->name, join(flags, " "));
    cases += fmt::format("    '{}:'*) {} ;;\n", command->name,
                         bash_offer(offer_for_arguments(*command)));
  }
  return fmt::format(R"sh(_coord() {{
  local command=coord word words='' current=$2 previous=$3
  # bash makes a word of the = in --flag=value.
  if [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$command $word" in {}) command+=" $word" ;; esac
  done
  case "$command:$previous:${{current:0:1}}" in
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -F _coord coord
)sh",
                     join(names, " | "), cases);
}

std::string zsh_completions(const CommandUsage& top) {
  std::string script = "#compdef coord\n";
  for (const CommandUsage* command : all_commands(top)) {
    script += fmt::format("\n{}() {{\n  local context state state_descr line\n  _arguments",
                          zsh_function(*command));
    const auto add = [&](const std::string& spec) { script += " \\\n    " + shell_word(spec); };
    for (const FlagUsage& flag : command->flags) {
      const std::string help = with_backslashes(flag.help, "\\[]");
      for (const std::string& name : flag.names) {
        add(flag.takes_value
                ? fmt::format("*{}=[{}]:{}:{}", name, help, with_backslashes(flag.value, ":"),
                              zsh_offer(offer_for(flag)))
                : fmt::format("{}[{}]", name, help));
      }
    }
    if (command->commands.empty()) {
      if (!command->arguments.empty())
        add("*:argument:" + zsh_offer(offer_for_arguments(*command)));
      script += "\n}\n";
      continue;
    }
    add("1:command:->command");
    add("*::argument:->rest");
    script += "\n  local -a names=(\n";
    for (const CommandUsage& inner : command->commands)
      script += fmt::format("    {}\n", shell_word(inner.last_word() + ":" + inner.help));
    script += fmt::format(R"sh(  )
  case $state in
    command) _describe command names ;;
    rest) (( $+functions[{0}_$line[1]] )) && {0}_$line[1] ;;
  esac
}}
)sh",
                          zsh_function(*command));
  }
  // The file is either loaded from $fpath, as the function itself, or sourced.
  return script + R"sh(
if [[ $funcstack[1] == _coord ]]; then _coord "$@"; else compdef _coord coord; fi
)sh";
}

std::string fish_completions(const CommandUsage& top) {
  Strings names;
  std::string rules;
  for (const CommandUsage* command : all_commands(top)) {
    names.push_back(fish_word(command->name));
    const std::string rule = fmt::format("complete -c coord -n \"__coord_is {}\"", names.back());
    for (const CommandUsage& inner : command->commands)
      rules += fmt::format("{} -a {} -d {}\n", rule, inner.last_word(), fish_word(inner.help));
    if (!command->arguments.empty())
      rules += rule + fish_offer(offer_for_arguments(*command)) + "\n";
    for (const FlagUsage& flag : command->flags) {
      rules += rule;
      for (const std::string& name : flag.names)
        rules += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (flag.takes_value) {
        const Completion offer = offer_for(flag);
        rules += (offer.paths == Completion::Paths::Files ? " -r" : " -x") + fish_offer(offer);
      }
      rules += " -d " + fish_word(flag.help) + "\n";
    }
  }
  return fmt::format(R"sh(function __coord_is
    set -l name coord
    for word in (commandline -opc)[2..-1]
        contains -- "$name $word" {}; and set name "$name $word"
    end
    test "$name" = "$argv[1]"
end
complete -c coord -f
{})sh",
                     join(names, " "), rules);
}

}  // namespace coord
