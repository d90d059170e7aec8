// Pieces of a POSIX shell script, in which a manifest's text stays text.
#pragma once

#include "common/model/shard.h"

namespace coord {

bool is_shell_name(std::string_view name);
// Whether a glob on the names of variables can stand in a `case` as it is.
bool is_shell_name_glob(std::string_view glob);

// One word. The root and the output folder come from $COORD_ROOT and $COORD_OUT.
std::string script_word(const NodeText& text);
// The same for a path that is relative to the root, or absolute.
std::string script_path(const NodeText& path);
// A simple command.
std::string script_command(const Command& command);

// A line that prints "note: " and the text on standard error.
std::string script_note(std::string_view text);

}  // namespace coord
