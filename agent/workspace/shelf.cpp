#include "agent/workspace/shelf.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sys/statvfs.h>
#include <algorithm>

#include "common/os/host.h"

namespace coord {
namespace {

constexpr std::size_t kMaxCopies = 16;
constexpr std::uint64_t kDefaultCacheMib = 20 << 10;

// Empty if another has it. Removing a copy removes its lock, so that may have been lost meanwhile.
Result<Fd> lock_shelf(const fs::path& folder) {
  COORD_TRY(make_folders(folder));
  auto lock = open_file(folder / "lock", O_RDWR | O_CREAT, 0600);
  if (!lock) return path_exists(folder) ? std::move(lock) : Fd();
  struct stat status {};
  if (flock(lock->get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return Fd();
    return fail("can't lock {}: {}; give the agent a --work-dir on a local disk",
                one_line(folder.native()), system_error_text());
  }
  return fstat(lock->get(), &status) == 0 && status.st_nlink > 0 ? std::move(*lock) : Fd();
}

std::uint64_t cache_limit() {
  const char* given = std::getenv("COORD_CACHE_MIB");
  return parse_number<std::uint64_t>(given != nullptr ? given : "").value_or(kDefaultCacheMib)
         << 20;
}

}  // namespace

Result<Shelf> Shelf::take(const fs::path& cache, const std::string& key) {
  Shelf shelf;
  for (int number = 1; !shelf.lock_; ++number) {
    shelf.folder_ = cache / fmt::format("{}-{}", key, number);
    auto lock = lock_shelf(shelf.folder_);
    COORD_TRY(lock);
    shelf.lock_ = std::move(*lock);
  }
  chmod(shelf.folder_.c_str(), S_IRWXU);
  return shelf;
}

std::vector<fs::path> Shelf::others() const {
  std::vector<std::pair<fs::file_time_type, fs::path>> dated;
  std::error_code error;
  for (fs::directory_iterator entry(folder_.parent_path(), error), end; entry != end;
       entry.increment(error)) {
    // A --work-dir may hold a folder of the user's with the same name as this cache.
    const std::string name = entry->path().filename();
    const bool is_copy = name.find('-') == 12 && name.find_first_not_of("0123456789abcdef") == 12;
    if (is_copy && entry->path() != folder_ && path_exists(entry->path() / "lock"))
      dated.emplace_back(fs::last_write_time(entry->path() / "size", error), entry->path());
  }
  std::sort(dated.rbegin(), dated.rend());
  std::vector<fs::path> folders;
  folders.reserve(dated.size());
  for (auto& [time, folder] : dated) folders.push_back(std::move(folder));
  return folders;
}

void Shelf::make_room(std::uint64_t own_bytes) const {
  (void)write_file(folder_ / "size", std::to_string(own_bytes));
  std::uint64_t bytes = own_bytes;
  std::size_t copies = 1;
  for (const fs::path& other : others()) {
    bytes += parse_number<std::uint64_t>(read_file(other / "size", 64).value_or("")).value_or(0);
    if (++copies <= kMaxCopies && bytes <= cache_limit()) continue;
    const auto lock = lock_shelf(other);
    if (!lock || !*lock) continue;
    // The lock goes last, and nothing after it, since another agent may then move in.
    for (const char* name : {"tree", "root", "size", "lock"}) remove_tree(other / name);
    rmdir(other.c_str());
  }
}

fs::path default_workspace_cache() {
  // A workspace may hold programs.
  const auto runs_programs = [](const fs::path& folder) {
    struct statvfs disk {};
    return statvfs(folder.c_str(), &disk) != 0 || (disk.f_flag & ST_NOEXEC) == 0;
  };
  if (std::getenv("XDG_CACHE_HOME") != nullptr && make_folders(user_cache_folder()) &&
      runs_programs(user_cache_folder()))
    return user_cache_folder();
  // Not the home folder, which on a cluster is on the network and has a quota.
  const fs::path folder = fmt::format("/var/tmp/coord-{}", geteuid());
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status {};
  const bool is_ours =
      lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
  return is_ours && runs_programs(folder) ? folder : fs::path();
}

}  // namespace coord
