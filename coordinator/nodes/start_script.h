// The shell script that finds or installs the agent on a node, and becomes it. It arrives on
// standard input, and answers in lines that begin with kStartUpMark:
//
//   "here" ▶   ("lacks" ▶  ◀ the archive's size on a line, and the archive)   "started" ▶
//
// or "failed REASON" ▶ at any point.
#pragma once

#include "common/base/text.h"

namespace coord {

// `prelude` is shell code that may add to the agent's flags, which are in "$@".
std::string start_script(const std::string& identity, const Strings& agent_flags,
                         std::string_view prelude);

// Runs a script of this size from standard input, and leaves the rest unread. In single quotes it
// means the same to every login shell.
Strings script_reader(std::size_t script_bytes);

}  // namespace coord
