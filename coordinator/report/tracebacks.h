// Reads Python's tracebacks, also as pytest prints them, down to the error that began each.
#pragma once

#include "common/base/text.h"

namespace coord {

// Errors that wrap one another, follow from one another, or were raised as a group.
struct ErrorChain {
  std::string innermost;  // In a line.
  std::size_t errors = 1;
  std::size_t first_line = 0;  // Those on which its first and last errors are named.
  std::size_t last_line = 0;
};

std::vector<ErrorChain> error_chains(const std::vector<std::string_view>& lines);

// It tells only that another process failed.
bool is_echo(std::string_view error);

}  // namespace coord
