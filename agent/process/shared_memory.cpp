#include "agent/process/shared_memory.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>

#include "common/base/lines.h"
#include "common/os/files.h"

namespace coord {
namespace {

constexpr const char* kSegmentFolder = "/dev/shm/";

void for_each_entry(const std::string& folder, const std::function<void(const dirent&)>& visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  if (!entries) return;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
  while (const dirent* entry = readdir(entries.get())) visit(*entry);
}

// By inode, since a semaphore is mapped under a name that it no longer has.
void drop_segments_of(const std::string& process, std::map<ino_t, std::string>& segments) {
  for_each_entry(process + "/fd", [&](const dirent& entry) {
    const std::string link = process + "/fd/" + entry.d_name;
    std::error_code error;
    struct stat status {};
    // The link is read first, as a look at a file on a dead mount would block.
    if (fs::read_symlink(link, error).native().starts_with(kSegmentFolder) &&
        stat(link.c_str(), &status) == 0)
      segments.erase(status.st_ino);
  });
  LineSplitter lines(8 << 10);
  (void)read_chunks(process + "/maps", [&](std::string_view bytes) {
    lines.feed(bytes, [&](std::string_view line) {
      constexpr std::size_t kInodeField = 4;
      if (!contains(line, kSegmentFolder)) return;
      if (const auto fields = split(line, ' '); fields.size() > kInodeField)
        segments.erase(parse_number<ino_t>(fields[kInodeField]).value_or(0));
    });
  });
}

std::optional<off_t> size_of_own_segment(const std::string& name) {
  struct stat status {};
  if (lstat((kSegmentFolder + name).c_str(), &status) != 0 || status.st_uid != geteuid())
    return std::nullopt;
  return status.st_size;
}

}  // namespace

SharedMemory::Segments SharedMemory::list() {
  Segments segments;
  for_each_entry(kSegmentFolder, [&](const dirent& entry) {
    if (entry.d_type == DT_REG) segments.emplace(entry.d_ino, entry.d_name);
  });
  return segments;
}

Strings SharedMemory::leftovers() const {
  constexpr std::size_t kSegmentsNamed = 20;
  Segments fresh = list();
  std::erase_if(fresh, [&](const auto& segment) {
    const auto old = before_.find(segment.first);
    return (old != before_.end() && old->second == segment.second) ||
           !size_of_own_segment(segment.second);
  });
  if (fresh.empty()) return {};
  for_each_entry("/proc", [&](const dirent& entry) {
    if (!fresh.empty() && parse_number<pid_t>(entry.d_name))
      drop_segments_of(std::string("/proc/") + entry.d_name, fresh);
  });
  Strings found;
  for (const auto& [inode, name] : fresh) {
    // Its holder may have removed it, and ended, in the meantime.
    const std::optional<off_t> size = size_of_own_segment(name);
    if (!size || found.size() == kSegmentsNamed) continue;
    found.push_back(fmt::format("{}{} ({}, left by this test or by one that ran beside it)",
                                kSegmentFolder, one_line(name), count_of(*size, "byte")));
  }
  return found;
}

}  // namespace coord
