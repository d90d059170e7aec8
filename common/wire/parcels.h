// How a workspace travels. A node asks for ranges of contents by their hashes, and gets their bytes
// in one compressed piece. The listing is such content too, in pages, so that a node which had the
// workspace before fetches only the pages and files that have changed.
#pragma once

#include <sys/stat.h>

#include <cstdint>

#include "common/base/fields.h"
#include "common/os/files.h"

namespace coord {

inline constexpr std::uint64_t kMaxParcelBytes = 8 << 20;

struct TreeEntry {
  std::string path;
  std::uint32_t mode = 0;  // As stat has it, with the type.
  std::uint64_t size = 0;
  std::int64_t modified = 0;    // In nanoseconds. It travels, since build tools go by it.
  std::string content;          // A file's hash, or a link's target.
  bool is_built = false;        // It may name the coordinator's root, which the node then replaces.
  std::int64_t changed = 0;     // The ctime of this side's file. It doesn't travel.
  bool leads_to_tests = false;  // A link that must not dangle on the node.

  static TreeEntry from_stat(std::string path, const struct stat& status);

  COORD_FIELDS(path, mode, size, modified, content, is_built, changed, leads_to_tests)
};

// Sorted by path.
using Tree = std::vector<TreeEntry>;

struct Range {
  std::string hash;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  COORD_FIELDS(hash, offset, size)
};
using Ranges = std::vector<Range>;

// The breaks depend on paths alone, so a new file changes one page.
Strings pages_of(const Tree& tree);
Result<Tree> read_page(std::string_view page);

// A Fetch without ranges is answered with those of the pages.
std::string ranges_as_text(const Ranges& ranges);
Result<Ranges> read_ranges(std::string_view text);

std::string compress_parcel(std::string_view bytes);
Result<std::string> expand_parcel(std::string_view bytes);

// Each side remembers a tree, to tell by a stat that a file is as it was. It is only a cache: a
// file that is missing, damaged or of another version reads as empty.
Result<> save_tree(const fs::path& file, const Tree& tree);
Tree load_tree(const fs::path& file);

}  // namespace coord
