#include "agent/workspace/relocation.h"

#include <fcntl.h>
#include <unistd.h>

#include <cctype>

#include "common/os/contents.h"

namespace coord {
namespace {

bool continues_name(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || byte > 0x7F || c == '_' || c == '-' || c == '.' || c == '+';
}

// The new text must fit where the old one stood, so it is made relative to the file.
Result<> relocate_run_path(const fs::path& file, const Linkage& linkage, const fs::path& built_in,
                           const std::string& origin) {
  Strings folders;
  for (const std::string_view folder : split(linkage.run_path, ':')) {
    if (folder.empty()) continue;  // CMake's padding.
    const bool moves = folder.starts_with('/') && lies_under(folder, origin);
    const fs::path way = fs::path(folder).lexically_relative(built_in);
    folders.push_back(!moves       ? std::string(folder)
                      : way == "." ? "$ORIGIN"
                                   : "$ORIGIN/" + way.native());
  }
  const std::string moved = join(folders, ":");
  if (moved.size() > linkage.run_path.size() || moved == linkage.run_path) return {};
  const auto fd = open_file(file, O_WRONLY);
  COORD_TRY(fd);
  lseek(fd->get(), static_cast<off_t>(linkage.run_path_offset), SEEK_SET);
  return write_all(fd->get(), {moved.c_str(), moved.size() + 1});
}

}  // namespace

std::string with_root_replaced(std::string_view text, std::string_view from, std::string_view to) {
  if (from == to || from.size() < 2) return std::string(text);
  std::string out;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += from.size()) {
    const std::size_t end = at + from.size();
    if ((at > 0 && continues_name(text[at - 1])) ||
        (end < text.size() && continues_name(text[end])))
      continue;
    out.append(text.substr(done, at - done)).append(to);
    done = end;
  }
  return out.append(text.substr(done));
}

Result<> relocate_file(const fs::path& root, const fs::path& path, const std::string& origin) {
  constexpr std::size_t kMaxTextBytes = 256 << 20;
  const fs::path file = root / path;
  std::string start;
  if (!path.native().ends_with(".cmake") && !(read_range(file, 0, 2, start) && start == "#!")) {
    const Linkage linkage = linkage_of(file);
    if (!contains(linkage.run_path, origin)) return {};
    return relocate_run_path(file, linkage, (origin / path).parent_path(), origin);
  }
  const std::string text = read_file(file, kMaxTextBytes).value_or("");
  if (!contains(text, origin) || contains(text, {"\0", 1})) return {};
  return write_file(file, with_root_replaced(text, origin, root.native()));
}

}  // namespace coord
