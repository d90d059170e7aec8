#include "common/os/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "common/base/text.h"

namespace coord {
namespace {

tl::unexpected<Error> cannot(std::string_view verb, const fs::path& path, std::string_view why) {
  return fail("can't {} {}: {}", verb, one_line(path.native()), why);
}

tl::unexpected<Error> cannot(std::string_view verb, const fs::path& path, int number) {
  return system_failure(fmt::format("can't {} {}", verb, one_line(path.native())), number);
}

// Stops early when `on_chunk` returns false.
Result<> read_until(int fd, const fs::path& path,
                    const std::function<bool(std::string_view)>& on_chunk) {
  std::string buffer;
  while (true) {
    const auto chunk = read_some(fd, buffer);
    if (!chunk) return cannot("read", path, chunk.error().message);
    if (chunk->empty() || !on_chunk(*chunk)) return {};
  }
}

void make_removable(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(path, error))) return;
  fs::permissions(path, fs::perms::owner_all, fs::perm_options::add, error);
  for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
    make_removable(entry->path());
  }
}

}  // namespace

Result<Fd> open_file(const fs::path& path, int flags, int mode) {
  Fd fd(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd) return cannot((flags & O_ACCMODE) == O_RDONLY ? "read" : "write", path, errno);
  return fd;
}

Result<std::string> read_file(const fs::path& path, std::size_t max_bytes) {
  const auto fd = open_file(path, O_RDONLY);
  COORD_TRY(fd);
  std::string bytes;
  COORD_TRY(read_until(fd->get(), path, [&](std::string_view chunk) {
    return (bytes += chunk).size() <= max_bytes;
  }));
  if (bytes.size() > max_bytes) {
    return cannot("read", path, fmt::format("it is larger than {} bytes", max_bytes));
  }
  return bytes;
}

Result<> read_chunks(const fs::path& path, const std::function<void(std::string_view)>& on_chunk) {
  const auto fd = open_file(path, O_RDONLY);
  COORD_TRY(fd);
  return read_until(fd->get(), path, [&](std::string_view chunk) {
    on_chunk(chunk);
    return true;
  });
}

Result<std::string> read_tail(const fs::path& path, std::size_t lines, std::size_t max_bytes) {
  const auto fd = open_file(path, O_RDONLY);
  COORD_TRY(fd);
  const off_t size = lseek(fd->get(), 0, SEEK_END);
  lseek(fd->get(), std::max<off_t>(0, size - static_cast<off_t>(max_bytes)), SEEK_SET);
  std::string bytes;
  COORD_TRY(read_until(fd->get(), path, [&](std::string_view chunk) {
    return (bytes += chunk).size() < max_bytes;
  }));
  if (bytes.ends_with('\n')) bytes.pop_back();
  for (std::size_t i = bytes.size(); i > 0; --i) {
    if (bytes[i - 1] == '\n' && --lines == 0) return bytes.substr(i);
  }
  return bytes;
}

Result<> write_file(const fs::path& path, std::string_view bytes) {
  const auto fd = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  COORD_TRY(fd);
  if (auto written = write_all(fd->get(), bytes); !written) {
    return cannot("write", path, written.error().message);
  }
  return {};
}

Result<> replace_file(const fs::path& path, const std::function<Result<>(const fs::path&)>& write) {
  if (path.has_parent_path()) COORD_TRY(make_folders(path.parent_path()));
  const fs::path draft = fmt::format("{}.{}.tmp", path.native(), getpid());
  Result<> done = write(draft);
  if (done && rename(draft.c_str(), path.c_str()) != 0) {
    done = cannot("write", path, system_error_text());
  }
  if (!done) unlink(draft.c_str());
  return done;
}

Result<> replace_file(const fs::path& path, std::string_view bytes) {
  return replace_file(path, [&](const fs::path& draft) { return write_file(draft, bytes); });
}

Result<> sync_file(const fs::path& path) {
  const auto fd = open_file(path, O_RDONLY);
  COORD_TRY(fd);
  // Some file systems can't sync at all, and say so with EINVAL.
  if (fdatasync(fd->get()) != 0 && errno != EINVAL)
    return cannot("sync", path, system_error_text());
  return {};
}

Result<> make_folders(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) return cannot("make the folder", path, error.value());
  return {};
}

Result<> make_fifo(const fs::path& path) {
  std::error_code error;
  if (fs::is_fifo(fs::symlink_status(path, error)) || mkfifo(path.c_str(), 0600) == 0) return {};
  return cannot("make", path, errno);
}

Result<Fd> open_new_fifo(const fs::path& path) {
  COORD_TRY(make_fifo(path));
  return open_file(path, O_RDWR | O_NONBLOCK);
}

void remove_tree(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (!error) return;
  make_removable(path);
  fs::remove_all(path, error);
}

bool path_exists(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

bool is_folder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

bool is_still_at(const Fd& file, const fs::path& path) {
  struct stat held {};
  struct stat named {};
  return fstat(file.get(), &held) == 0 && stat(path.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

std::string relative_if_under(const fs::path& path, const fs::path& root) {
  const fs::path absolute = (root / path).lexically_normal();
  const fs::path relative = absolute.lexically_relative(root);
  return relative.empty() || *relative.begin() == ".." ? absolute : relative;
}

bool lies_under(const fs::path& path, const fs::path& root) {
  return !relative_if_under(path, root).starts_with('/');
}

fs::path program_folder() {
  std::error_code error;
  return fs::read_symlink("/proc/self/exe", error).parent_path();
}

Result<TempFolder> TempFolder::create(const fs::path& parent, std::string_view prefix) {
  std::string name = parent / fmt::format("{}XXXXXX", prefix);
  if (mkdtemp(name.data()) == nullptr) return cannot("make a folder in", parent, errno);
  TempFolder folder;
  folder.path_ = name;
  return folder;
}

Result<TempFolder> TempFolder::create_short() {
  constexpr std::size_t kLongestParent = 32;
  const char* set = std::getenv("TMPDIR");
  const std::string parent = set != nullptr ? set : "";
  const bool suits = parent.starts_with('/') && parent.size() <= kLongestParent &&
                     shell_word(parent) == parent && !contains(parent, ":") && is_folder(parent);
  return create(suits ? parent : "/tmp");
}

TempFolder::~TempFolder() {
  if (!path_.empty()) remove_tree(path_);
}

}  // namespace coord
