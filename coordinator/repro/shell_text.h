// Pieces of a POSIX shell script, in which a manifest's text stays text.
#pragma once

#include "common/launch/test_launch.h"

namespace coord {

bool is_shell_name(std::string_view name);
// Whether a glob on the names of variables can stand in a `case` as it is.
bool is_shell_name_glob(std::string_view glob);

// Stands in any text for what the shell expands, such as "$COORD_ROOT".
std::string stand_in(std::string_view expansion);
// Stand-ins for the root and the output folder.
NodeFolders script_folders();
// The expansion for the element at `index` of a variable that holds a list with commas.
std::string list_element(std::string_view variable, int index);

// One word, in which only the stand-ins are expanded.
std::string script_word(std::string_view text);
std::string script_words(const Strings& texts);
// One word for a path that is relative to the root, or absolute.
std::string script_path(const NodeText& path);
// A simple command.
std::string script_command(const Command& command);
// A line for each change.
std::string script_variables(const VariableChanges& changes);

// A line that prints "note: " and the text on standard error.
std::string script_note(std::string_view text);

}  // namespace coord
