#include "agent/workspace/attempt_folders.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace coord {
namespace {

bool has_exactly(const fs::path& folder, int entries) {
  const Fd listing(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  alignas(dirent64) std::array<char, 8 * sizeof(dirent64)> bytes;
  int left = entries + 2;  // With `.` and `..`.
  while (left >= 0) {
    // glibc 2.28 has no wrapper for it.
    const ssize_t size = syscall(SYS_getdents64, listing.get(), bytes.data(), bytes.size());
    if (size <= 0) return size == 0 && left == 0;
    for (ssize_t at = 0; at < size; --left)
      at += reinterpret_cast<const dirent64*>(bytes.data() + at)->d_reclen;
  }
  return false;
}

// A test may have handed its output to a process outside its tree, such as an ssh master.
bool has_no_writer(const fs::path& fifo) {
  const Fd reader(open(fifo.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  char byte = 0;
  return read(reader.get(), &byte, 1) == 0;
}

}  // namespace

Result<AttemptFolders> AttemptFolders::create(const fs::path& scratch_parent,
                                              const fs::path& out_parent) {
  auto scratch = TempFolder::create(scratch_parent, "");
  COORD_TRY(scratch);
  auto out = TempFolder::create(out_parent, "out-");
  COORD_TRY(out);
  AttemptFolders folders;
  folders.scratch_ = std::move(*scratch);
  folders.out_ = std::move(*out);
  COORD_TRY(make_folders(folders.tmp()));
  COORD_TRY(make_fifo(folders.output()));
  folders.handed_out_ = folders.stamp();
  return folders;
}

AttemptFolders::Stamp AttemptFolders::stamp() const {
  Stamp all;
  const auto add = [&](const fs::path& path, bool with_time) {
    struct stat status {};
    lstat(path.c_str(), &status);
    all.insert(all.end(), {static_cast<std::int64_t>(status.st_ino), status.st_mode});
    if (with_time) all.insert(all.end(), {status.st_ctim.tv_sec, status.st_ctim.tv_nsec});
  };
  add(scratch(), true);
  add(tmp(), true);
  add(out(), true);
  add(output(), false);  // Each write to it counts as a change.
  return all;
}

// The stamp alone could miss a change within one tick of the file system's clock.
bool AttemptFolders::is_untouched() const {
  return stamp() == handed_out_ && has_exactly(tmp(), 0) && has_exactly(out(), 0) &&
         has_exactly(scratch(), 2) && has_no_writer(output());
}

std::optional<AttemptFolders> SpareFolders::take() {
  std::unique_lock lock(mutex_);
  if (spares_.empty()) return std::nullopt;
  AttemptFolders folders = std::move(spares_.back());
  spares_.pop_back();
  lock.unlock();
  // A cleaner of /tmp may have been at work.
  if (folders.stamp() != folders.handed_out_) return std::nullopt;
  return folders;
}

void SpareFolders::offer(std::optional<AttemptFolders>& folders) {
  if (!folders) return;
  // Whoever has learnt the old names finds nothing there.
  if (!folders->is_untouched() || !folders->scratch_.rename_anew() || !folders->out_.rename_anew())
    return;
  folders->handed_out_ = folders->stamp();
  const std::lock_guard lock(mutex_);
  spares_.push_back(*std::exchange(folders, std::nullopt));
}

}  // namespace coord
