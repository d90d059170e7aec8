// Where a 64-bit ELF program or library looks for its libraries.
#pragma once

#include "common/base/text.h"

namespace coord {

struct Linkage {
  Strings needed;
  std::string run_path;  // Folders, with colons between them.
  std::size_t run_path_offset = 0;
};

// Empty for any other bytes.
Linkage read_linkage(std::string_view file);

}  // namespace coord
