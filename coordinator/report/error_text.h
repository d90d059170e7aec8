// Finds the words of an error in a case or in output, and tells whether two errors are the same.
#pragma once

#include "common/model/attempt.h"

namespace coord {

// Why the case failed, in a line: its message, unless that only wraps another error.
std::string error_of(const Case& failed);

// The line that best says why a program with this output failed. Empty if none looks like an error.
std::string error_line(std::string_view output);

// A regular expression for what differs between two runs of one failure: addresses, temporary paths
// and the UUIDs of GPUs.
inline constexpr const char* kVolatileText = R"(0x[0-9a-fA-F]+|/tmp/[^\s'":]+|GPU-[0-9a-f-]+)";

// Whether the error reads like a failed assertion, whose numbers tell it from other failures.
bool reads_as_assertion(const std::string& error);

// With a star for each of `names` that it holds as whole words.
std::string without_names(std::string text, const Strings& names);

// What is left of a cause without what differs between its victims: their `own_names`, addresses,
// temporary paths and numbers. An assertion keeps its numbers, since they are what it says.
std::string fingerprint(std::string_view cause, const Strings& own_names);

}  // namespace coord
