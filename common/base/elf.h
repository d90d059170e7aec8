// What a 64-bit ELF program or library says about itself. Any other bytes give empty results.
#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "common/base/result.h"
#include "common/base/text.h"

namespace coord {

// Where it looks for its libraries.
struct Linkage {
  Strings needed;
  std::string run_path;  // Folders, with colons between them.
  std::size_t run_path_offset = 0;
};

Linkage read_linkage(std::string_view file);

// The bytes to write at each offset, so that `file` has `wanted` for its run path and its needed
// libraries, which must be as many as it has. Texts that don't fit go to a new segment at its end.
Result<std::map<std::uint64_t, std::string>> relink(std::string_view file, const Linkage& wanted);

struct ElfSection {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

// It gives fewer bytes where the file ends.
using ReadAt = std::function<std::string(std::uint64_t offset, std::uint64_t size)>;

// By name. An object that is yet to be linked has none.
std::map<std::string, ElfSection> read_sections(const ReadAt& read_at);

}  // namespace coord
