// The command line as data, and what is made from it.
#pragma once

#include "common/base/text.h"

namespace coord {

struct FlagUsage {
  Strings names;  // With their dashes. For an argument without a flag, its name in the help.
  bool takes_value = false;
  bool required = false;
  std::string value;  // "FILE", or choices as in "auto|shared|ship".
  std::string group;
  std::string help;
};

struct CommandUsage {
  std::string name;  // All its words: "coord coverage merge".
  std::string help;
  Strings examples;
  std::vector<FlagUsage> arguments;
  std::vector<FlagUsage> flags;
  std::vector<CommandUsage> commands;

  [[nodiscard]] std::string last_word() const { return name.substr(name.rfind(' ') + 1); }
};

// `top` and all below it, each before its own commands.
std::vector<const CommandUsage*> all_commands(const CommandUsage& top);

std::string bash_completions(const CommandUsage& top);
std::string zsh_completions(const CommandUsage& top);
std::string fish_completions(const CommandUsage& top);
std::string man_page(const CommandUsage& top);

}  // namespace coord
