// Files and folders. Every error names its path.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string_view>

#include "common/base/result.h"
#include "common/os/fd.h"

namespace coord {

namespace fs = std::filesystem;

// Adds O_CLOEXEC.
Result<Fd> open_file(const fs::path& path, int flags, int mode = 0666);

// Refuses a file over `max_bytes`.
Result<std::string> read_file(const fs::path& path, std::size_t max_bytes);
Result<> read_chunks(const fs::path& path, const std::function<void(std::string_view)>& on_chunk);
// The last lines, within `max_bytes`.
Result<std::string> read_tail(const fs::path& path, std::size_t lines, std::size_t max_bytes);

Result<> write_file(const fs::path& path, std::string_view bytes);
// Has `write` make the file under another name, then moves it in place: no reader sees half of it.
Result<> replace_file(const fs::path& path, const std::function<Result<>(const fs::path&)>& write);
Result<> replace_file(const fs::path& path, std::string_view bytes);
Result<> sync_file(const fs::path& path);

Result<> make_folders(const fs::path& path);
// For its owner alone. One that is there already will do.
Result<> make_fifo(const fs::path& path);
// Makes a FIFO and opens it for reads that never block. It is open for writing too, so that its
// input doesn't end while no other process has it open.
Result<Fd> open_new_fifo(const fs::path& path);
// Removes what it can, also from folders that were made read-only. Follows no link.
void remove_tree(const fs::path& path);

bool path_exists(const fs::path& path);
bool is_folder(const fs::path& path);
bool is_file(const fs::path& path);
// False once an open file has been removed, moved or replaced.
bool is_still_at(const Fd& file, const fs::path& path);

// `path` relative to `root` if it is under it, and otherwise absolute.
std::string relative_if_under(const fs::path& path, const fs::path& root);
// By their names: it follows no link. A relative `path` starts from `root`.
bool lies_under(const fs::path& path, const fs::path& root);

// The folder of the running program.
fs::path program_folder();

// A private folder that is removed with this object.
class TempFolder {
 public:
  static Result<TempFolder> create(const fs::path& parent, std::string_view prefix = "coord-");
  // In TMPDIR, or in /tmp where TMPDIR is too long to hold a socket or has unusual characters.
  static Result<TempFolder> create_short();

  TempFolder() = default;
  TempFolder(TempFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TempFolder& operator=(TempFolder&& other) noexcept {
    std::swap(path_, other.path_);
    return *this;
  }
  ~TempFolder();

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// Keeps a cache folder bounded.
void remove_files_older_than(const fs::path& folder, std::chrono::days age);

}  // namespace coord
