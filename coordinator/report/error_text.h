// Finds the words of an error in a case or in output, and tells whether two errors are the same.
#pragma once

#include "common/model/attempt.h"

namespace coord {

// Why the case failed, in a line: its message, unless that only wraps another error.
std::string error_of(const Case& failed);

// The line that best says why a program with this output failed. Empty if none looks like an error.
std::string error_line(std::string_view output);

// With a star for each of `names` that it holds as whole words.
std::string without_names(std::string text, const Strings& names);

// What is left of a cause without what differs between its victims: their `own_names`, addresses,
// temporary paths and numbers. An assertion keeps its numbers, since they are what it says.
std::string fingerprint(std::string_view cause, const Strings& own_names);

}  // namespace coord
