#include "common/wire/parcels.h"

#include <zstd.h>

#include "common/base/hash.h"
#include "common/base/json_fields.h"

namespace coord {
namespace {

constexpr std::string_view kTreeHeading = "coord-tree 1\n";

std::int64_t nanoseconds_of(timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

}  // namespace

TreeEntry TreeEntry::from_stat(std::string path, const struct stat& status) {
  TreeEntry entry{.path = std::move(path), .mode = status.st_mode & (S_IFMT | ACCESSPERMS)};
  if (!S_ISREG(status.st_mode)) return entry;
  entry.size = status.st_size;
  entry.modified = nanoseconds_of(status.st_mtim);
  entry.changed = nanoseconds_of(status.st_ctim);
  return entry;
}

Strings pages_of(const Tree& tree) {
  Strings pages;
  Tree page;
  for (const TreeEntry& entry : tree) {
    page.emplace_back(entry).changed = 0;
    if (short_hash(entry.path, 2) != "00" && &entry != &tree.back()) continue;
    pages.push_back(to_json_text(page));
    page.clear();
  }
  return pages;
}

Result<Tree> read_page(std::string_view page) { return from_json_text<Tree>(page); }

std::string ranges_as_text(const Ranges& ranges) { return to_json_text(ranges); }

Result<Ranges> read_ranges(std::string_view text) { return from_json_text<Ranges>(text); }

std::string compress_parcel(std::string_view bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1);
  packed.resize(ZSTD_isError(size) != 0 ? 0 : size);
  return packed;
}

Result<std::string> expand_parcel(std::string_view bytes) {
  const auto size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  if (size > kMaxParcelBytes) return fail("a piece of the workspace arrived damaged");
  std::string plain(size, '\0');
  if (ZSTD_decompress(plain.data(), plain.size(), bytes.data(), bytes.size()) != size)
    return fail("a piece of the workspace arrived damaged");
  return plain;
}

Result<> save_tree(const fs::path& file, const Tree& tree) {
  return replace_file(file, std::string(kTreeHeading) + to_json_text(tree));
}

Tree load_tree(const fs::path& file) {
  const std::string text = read_file(file, 1 << 30).value_or("");
  if (!text.starts_with(kTreeHeading)) return {};
  return read_page(std::string_view(text).substr(kTreeHeading.size())).value_or(Tree{});
}

}  // namespace coord
