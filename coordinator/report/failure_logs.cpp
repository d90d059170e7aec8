#include "coordinator/report/formats.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include <algorithm>
#include <ctime>
#include <memory>

#include "common/os/disk_space.h"
#include "common/os/find.h"
#include "common/os/interruption.h"
#include "common/os/process.h"
#include "coordinator/report/failed_cases.h"
#include "coordinator/state/tally.h"

namespace coord {
namespace {

// What can be packed in a fraction of a second.
constexpr std::uint64_t kHurriedBytes = 8 << 20;
constexpr int kOutOfTime = ETIME;

struct LogFile {
  fs::path name;  // In the run directory.
  std::uint64_t size = 0;
};

class Tarball {
 public:
  Result<> open(const fs::path& file) {
    archive_write_add_filter_gzip(archive_.get());
    // A cancelled run has seconds to write this.
    archive_write_set_filter_option(archive_.get(), "gzip", "compression-level", "1");
    // GNU's format stores names as bytes, whatever the locale.
    archive_write_set_format_gnutar(archive_.get());
    return checked(archive_write_open_filename(archive_.get(), file.c_str()));
  }

  Result<> add_text(const fs::path& name, std::string_view text) {
    COORD_TRY(add_header(name, text.size()));
    return add_bytes(text);
  }

  Result<> add_file(const fs::path& run_folder, const LogFile& log,
                    const std::function<bool()>& is_out_of_time) {
    const auto file = open_file(run_folder / log.name, O_RDONLY);
    COORD_TRY(file);
    COORD_TRY(add_header(log.name, log.size));
    for (std::string buffer; !is_out_of_time();) {
      const auto bytes = read_some(file->get(), buffer);
      COORD_TRY(bytes);
      if (bytes->empty()) return {};
      COORD_TRY(add_bytes(*bytes));
    }
    // Or it would pad the file to its size.
    archive_write_fail(archive_.get());
    return system_failure(kFailureLogsFile, kOutOfTime);
  }

  Result<> close() { return checked(archive_write_close(archive_.get())); }

 private:
  Result<> add_header(const fs::path& name, std::size_t size) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_copy_pathname(entry.get(), name.c_str());
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_mtime(entry.get(), std::time(nullptr), 0);
    return checked(archive_write_header(archive_.get(), entry.get()));
  }

  Result<> add_bytes(std::string_view bytes) {
    return checked(archive_write_data(archive_.get(), bytes.data(), bytes.size()));
  }

  Result<> checked(la_ssize_t status) {
    if (status >= ARCHIVE_WARN) return {};
    const char* why = archive_error_string(archive_.get());
    return fail("can't write {}: {}", kFailureLogsFile, why != nullptr ? why : "unknown error");
  }

  std::unique_ptr<archive, decltype(&archive_write_free)> archive_{archive_write_new(),
                                                                   archive_write_free};
};

// The smallest files first, as long as they fit in `room`. The index names the rest.
Result<> pack(const fs::path& run_folder, std::string index, std::vector<LogFile> files,
              std::uint64_t room, const std::function<bool()>& is_out_of_time) {
  std::erase_if(files, [&](const LogFile& file) {
    if (file.size <= room) {
      room -= file.size;
      return false;
    }
    index += fmt::format("Only in the run directory, for lack of time or space: {} ({})\n",
                         one_line(file.name.native()), format_size(file.size));
    return true;
  });
  std::sort(files.begin(), files.end(), [](auto& a, auto& b) { return a.name < b.name; });
  return replace_file(run_folder / kFailureLogsFile, [&](const fs::path& draft) -> Result<> {
    Tarball tarball;
    COORD_TRY(tarball.open(draft));
    COORD_TRY(tarball.add_text("failures.txt", index));
    for (const LogFile& file : files) COORD_TRY(tarball.add_file(run_folder, file, is_out_of_time));
    return tarball.close();
  });
}

std::string case_folders(const Shard& shard) {
  std::string text;
  for (const auto& [result, attempt, is_whole] : failed_cases_of(shard)) {
    if (attempt == nullptr || !is_single_case(shard.spec, result.id)) continue;
    text += fmt::format("  {}: see {}\n", one_line(result.id),
                        one_line(attempt_folder(shard.spec, *attempt).native()));
  }
  return text;
}

}  // namespace

Result<> write_failure_logs(const State& state, const fs::path& run_folder) {
  std::string index;
  std::vector<fs::path> folders;
  for (const Shard& shard : state.shards) {
    // A server's log may explain the failures of its shards.
    if (shard.spec.role == Role::Service && !shard.attempts.empty())
      folders.push_back(attempt_folder(shard.spec, shard.attempts.back()));
    if (!is_reported(shard) || !shard.verdict || !is_failure(shard.verdict->outcome)) continue;
    index += fmt::format("{}: {}\n", one_line(shard.spec.id), one_line(shard.verdict->reason));
    if (shard.attempts.size() > 1) index += case_folders(shard);
    for (const Attempt& attempt : shard.attempts)
      folders.push_back(attempt_folder(shard.spec, attempt));
  }
  for (const Problem& problem : state.problems) {
    if (problem.kind == Problem::Kind::Failed) index += printable(problem.text) + "\n";
  }
  if (index.empty()) return {};
  if (state.simulates_gpus()) index += "The GPUs of this run were simulated.\n";

  std::vector<LogFile> files;
  for (const fs::path& folder : folders) {
    for (const std::string& file : files_under(run_folder / folder)) {
      std::error_code error;
      const std::uintmax_t size = fs::file_size(run_folder / folder / file, error);
      if (!error) files.push_back({folder / file, size});
    }
  }
  std::stable_sort(files.begin(), files.end(), [](auto& a, auto& b) { return a.size < b.size; });
  // Where artifacts have taken all that the disk could spare, the logs still get a little.
  const DiskSpace disk = DiskSpace::of(run_folder);
  const std::uint64_t room = std::max(disk.spare(), std::min(disk.available / 4, kHurriedBytes));
  const Duration deadline = monotonic_now() + state.time_left();
  Result<> packed = pack(run_folder, index, files, room,
                         [&] { return interruption::signal() != 0 || monotonic_now() > deadline; });
  if (packed || packed.error().number != kOutOfTime) return packed;
  return pack(run_folder, index, files, std::min(room, kHurriedBytes), [] { return false; });
}

}  // namespace coord
