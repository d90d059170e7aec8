#include "coordinator/coverage/markup.h"

#include "common/base/text.h"

namespace coord {

std::string markup_text(std::string_view text) {
  std::string markup;
  for (const char c : printable(text)) {
    switch (c) {
      case '&': markup += "&amp;"; break;
      case '<': markup += "&lt;"; break;
      case '>': markup += "&gt;"; break;
      case '"': markup += "&quot;"; break;
      case '\t': markup += "&#9;"; break;
      default: markup += c;
    }
  }
  return markup;
}

std::map<std::uint32_t, BranchTally> branches_by_line(const FileCoverage& file) {
  std::map<std::uint32_t, BranchTally> lines;
  for (const BranchCount& branch : file.branches) {
    ++lines[branch.line].all;
    lines[branch.line].taken += branch.count > 0 ? 1 : 0;
  }
  return lines;
}

}  // namespace coord
