#include "agent/workspace/relocation.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/launch/test_launch.h"
#include "common/os/contents.h"

namespace coord {
namespace {

// Nothing if it names no library or folder under `origin`.
std::optional<Linkage> moved_linkage(const fs::path& root, const fs::path& path,
                                     const std::string& origin) {
  Linkage linkage = linkage_of(root / path);
  bool has_moved = false;
  const auto moves = [&](std::string_view old) {
    // The copy itself may lie under the origin.
    const bool is_in_origin =
        old.starts_with('/') && lies_under(old, origin) && !lies_under(old, root);
    has_moved |= is_in_origin;
    return is_in_origin;
  };
  Strings folders;
  for (const std::string_view folder : split(linkage.run_path, ':')) {
    if (folder.empty()) continue;  // CMake's padding.
    // Relative to the file, it mostly fits where the old text stood.
    const fs::path way =
        fs::path(folder).lexically_normal().lexically_relative((origin / path).parent_path());
    folders.push_back(!moves(folder) ? std::string(folder)
                      : way == "."   ? "$ORIGIN"
                                     : "$ORIGIN/" + way.native());
  }
  linkage.run_path = join(folders, ":");
  // With $ORIGIN here, glibc would not find the versions of their symbols.
  for (std::string& library : linkage.needed) {
    if (moves(library)) library = root / relative_if_under(library, origin);
  }
  return has_moved ? std::optional(std::move(linkage)) : std::nullopt;
}

Result<> write_linkage(const fs::path& file, const Linkage& linkage) {
  const auto fd = open_file(file, O_RDWR);
  COORD_TRY(fd);
  const auto size = static_cast<std::size_t>(lseek(fd->get(), 0, SEEK_END));
  void* const bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd->get(), 0);
  if (bytes == MAP_FAILED) return fail("{}", system_error_text());
  const auto writes = relink({static_cast<const char*>(bytes), size}, linkage);
  munmap(bytes, size);
  COORD_TRY(writes);
  for (const auto& [offset, text] : *writes) {
    lseek(fd->get(), static_cast<off_t>(offset), SEEK_SET);
    COORD_TRY(write_all(fd->get(), text));
  }
  return {};
}

}  // namespace

bool loads_from_origin(const fs::path& root, const fs::path& path, const std::string& origin) {
  return moved_linkage(root, path, origin).has_value();
}

Result<> relocate_file(const fs::path& root, const fs::path& path, const std::string& origin) {
  constexpr std::size_t kMaxTextBytes = 256 << 20;
  const fs::path file = root / path;
  std::string start;
  if (!path.native().ends_with(".cmake") && !(read_range(file, 0, 2, start) && start == "#!")) {
    const auto linkage = moved_linkage(root, path, origin);
    const Result<> written = linkage ? write_linkage(file, *linkage) : Result<>();
    if (written) return {};
    return fail(
        "{} would load its libraries from {} and not from the copy, as {}; link it with an RPATH "
        "that starts with $ORIGIN, or use --workspace shared",
        quote(path.native()), quote(origin), written.error().message);
  }
  const std::string text = read_file(file, kMaxTextBytes).value_or("");
  if (!contains(text, origin) || contains(text, {"\0", 1})) return {};
  return write_file(file, with_root_moved(text, origin, root.native()));
}

}  // namespace coord
