#include "coordinator/cli/flags.h"

namespace coord {

CommandUsage usage_of(const CLI::App& app, const std::string& name) {
  CommandUsage usage{name, app.get_description()};
  const std::string footer = app.get_footer();
  for (const std::string_view line : split(footer, '\n')) {
    if (line.starts_with("  ")) usage.examples.emplace_back(trim(line));
  }
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;
    FlagUsage flag{.takes_value = option->get_items_expected_max() > 0,
                   .required = option->get_required(),
                   .group = option->get_group(),
                   .help = option->get_description()};
    if (flag.takes_value) flag.value = option->get_type_name();
    for (const std::string& letter : option->get_snames()) flag.names.push_back("-" + letter);
    for (const std::string& word : option->get_lnames()) flag.names.push_back("--" + word);
    if (option->get_positional()) flag.names = {option->get_name()};
    (option->get_positional() ? usage.arguments : usage.flags).push_back(std::move(flag));
  }
  for (const CLI::App* command : app.get_subcommands({}))
    usage.commands.push_back(usage_of(*command, name + " " + command->get_name()));
  return usage;
}

}  // namespace coord
