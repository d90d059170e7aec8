#include "common/os/contents.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/hash.h"

namespace coord {

Result<> read_range(const fs::path& path, std::uint64_t offset, std::uint64_t size,
                    std::string& out) {
  const auto file = open_file(path, O_RDONLY | O_NONBLOCK);
  COORD_TRY(file);
  out.resize(out.size() + size);
  for (std::uint64_t left = size; left > 0;) {
    const ssize_t count =
        pread(file->get(), &out[out.size() - left], left, static_cast<off_t>(offset + size - left));
    if (count <= 0) {
      return fail("can't read {}: {}", one_line(path.native()),
                  count == 0 ? "it has become shorter" : system_error_text());
    }
    left -= count;
  }
  return {};
}

Result<std::string> hash_file(const fs::path& path, std::uint64_t size) {
  constexpr std::uint64_t kPieceBytes = 1 << 20;
  Hasher hasher;
  std::string piece;
  for (std::uint64_t at = 0; at < size; at += kPieceBytes) {
    piece.clear();
    COORD_TRY(read_range(path, at, std::min(kPieceBytes, size - at), piece));
    hasher.add(piece);
  }
  return hasher.finish();
}

Linkage linkage_of(const fs::path& path) {
  const auto file = open_file(path, O_RDONLY | O_NONBLOCK);
  const off_t size = file ? lseek(file->get(), 0, SEEK_END) : 0;
  void* const bytes =
      size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file->get(), 0) : MAP_FAILED;
  if (bytes == MAP_FAILED) return {};
  Linkage linkage = read_linkage({static_cast<const char*>(bytes), static_cast<std::size_t>(size)});
  munmap(bytes, size);
  return linkage;
}

}  // namespace coord
