// Reads as much of a bash script as it takes to know how each placeholder in it is quoted.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace coord::manifest {

// Stands for a placeholder in a script. No text of a manifest holds it.
inline constexpr char kHole = '\0';

enum class Spot {
  Bare,
  DoubleQuotes,
  SingleQuotes,
  DollarQuotes,
  Comment,
  // In the rest, the shell would evaluate the value, or a reference would not be expanded.
  Arithmetic,
  Conditional,
  Parameter,
  Subscript,
  HereDocument,
  AfterBackslash,
};

// Where each kHole of `script` stands.
std::vector<Spot> find_spots(std::string_view script);

// "inside [[...]]" for a spot where a placeholder is refused, and empty for the others.
std::string_view refusal(Spot spot);

// Shell text that yields the variable's value as it is, and leaves the quoting as it found it.
std::string reference(std::string_view variable, Spot spot);

}  // namespace coord::manifest
