// What the HTML and the XML report share.
#pragma once

#include <string_view>

#include "common/coverage/source_coverage.h"

namespace coord {

// Any bytes as the text of an element, or as an attribute's value in double quotes.
std::string markup_text(std::string_view text);

struct BranchTally {
  std::size_t all = 0;
  std::size_t taken = 0;
};
std::map<std::uint32_t, BranchTally> branches_by_line(const FileCoverage& file);

}  // namespace coord
