#include "agent/workspace/attempt_folders.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/workspace/scratch_folder.h"
#include "common/os/disk_space.h"
#include "common/os/process.h"

namespace coord {
namespace {

constexpr Duration kFreshFor = std::chrono::milliseconds(50);

std::array<std::int64_t, 4> stamp_of(const std::string& path) {
  struct stat status {};
  lstat(path.c_str(), &status);
  // Each write to a FIFO counts as a change.
  const auto time = [&](timespec at) -> std::int64_t {
    return S_ISDIR(status.st_mode) ? at.tv_sec * std::nano::den + at.tv_nsec : 0;
  };
  return {static_cast<std::int64_t>(status.st_ino), status.st_mode, time(status.st_mtim),
          time(status.st_ctim)};
}

// So that a change shows in its time even within one tick of the file system's clock.
bool backdate(const std::string& folder) {
  constexpr int kSeconds = 10;
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0) return false;
  status.st_mtim.tv_sec -= kSeconds;
  const std::array<timespec, 2> times{{{.tv_nsec = UTIME_OMIT}, status.st_mtim}};
  return utimensat(AT_FDCWD, folder.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) == 0;
}

// A test may have handed its output to a process outside its tree, such as an ssh master.
bool has_no_writer(const std::string& fifo) {
  const Fd reader(open(fifo.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  char byte = 0;
  return read(reader.get(), &byte, 1) == 0;
}

}  // namespace

Result<AttemptFolders> AttemptFolders::create(const fs::path& scratch_parent,
                                              const fs::path& out_parent) {
  auto scratch = TempFolder::create(scratch_parent, "");
  COORD_TRY(scratch);
  AttemptFolders folders;
  folders.scratch_ = std::move(*scratch);
  folders.taken_ = monotonic_now();
  if (out_parent == scratch_parent) {
    COORD_TRY(make_folders(folders.out()));
  } else {
    auto out = TempFolder::create(out_parent, out_folder_prefix(scratch_parent));
    COORD_TRY(out);
    folders.out_elsewhere_ = std::move(*out);
  }
  COORD_TRY(make_folders(folders.tmp()));
  COORD_TRY(make_fifo(folders.output()));
  // Without stamps, they serve only once.
  if (backdate(folders.scratch()) && backdate(folders.out()) && backdate(folders.tmp()))
    folders.handed_out_ = folders.stamps();
  return folders;
}

AttemptFolders::Stamps AttemptFolders::stamps() const {
  return {stamp_of(scratch().native()), stamp_of(out()), stamp_of(tmp()), stamp_of(output())};
}

bool AttemptFolders::renew(Duration longest_use) {
  checked_ = monotonic_now();
  if (checked_ > taken_ + longest_use || stamps() != handed_out_ || !has_no_writer(output()))
    return false;
  // Whoever has learnt the old names finds nothing there.
  const auto renew_one = [](TempFolder& folder, Stamp& stamp) {
    if (DiskSpace::of(folder.path()).is_full() || !folder.rename_anew()) return false;
    stamp = stamp_of(folder.path().native());
    return true;
  };
  return renew_one(scratch_, handed_out_.scratch) &&
         (!out_elsewhere_ || renew_one(*out_elsewhere_, handed_out_.out));
}

std::optional<AttemptFolders> SpareFolders::take_checked_since(Duration time) {
  const std::lock_guard lock(mutex_);
  if (spares_.empty() || spares_.back().checked_ < time) return std::nullopt;
  AttemptFolders folders = std::move(spares_.back());
  spares_.pop_back();
  folders.taken_ = monotonic_now();
  return folders;
}

std::optional<AttemptFolders> SpareFolders::take() {
  std::optional<AttemptFolders> folders = take_checked_since({});
  // A cleaner of /tmp may have been at work.
  if (folders && folders->stamps() != folders->handed_out_) return std::nullopt;
  return folders;
}

std::optional<AttemptFolders> SpareFolders::take_fresh() {
  return take_checked_since(monotonic_now() - kFreshFor);
}

void SpareFolders::offer(AttemptFolders folders) {
  if (!folders.renew(longest_use_)) return;
  const std::lock_guard lock(mutex_);
  spares_.push_back(std::move(folders));
}

}  // namespace coord
