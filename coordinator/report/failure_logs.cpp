#include "coordinator/report/failure_logs.h"

#include <archive.h>
#include <archive_entry.h>

#include <ctime>
#include <memory>

#include "common/os/find.h"
#include "coordinator/core/tally.h"

namespace coord {
namespace {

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

  Result<> add_file(const fs::path& name, const fs::path& file) {
    std::error_code error;
    const std::size_t size = fs::file_size(file, error);
    COORD_TRY(add_header(name, error ? 0 : size));
    Result<> added;
    COORD_TRY(read_chunks(file, [&](std::string_view chunk) {
      if (added) added = add_bytes(chunk);
    }));
    return added;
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

}  // namespace

Result<> write_failure_logs(const State& state, const fs::path& run_folder) {
  std::string index;
  std::vector<fs::path> folders;
  for (const Shard& shard : state.shards) {
    if (!is_reported(shard) || !shard.verdict || !is_failure(shard.verdict->outcome)) continue;
    index += fmt::format("{}: {}\n", one_line(shard.spec.id), one_line(shard.verdict->reason));
    for (const Attempt& attempt : shard.attempts)
      folders.push_back(attempt_folder(shard.spec, attempt.number));
  }
  for (const Problem& problem : state.problems) {
    if (problem.kind == Problem::Kind::Failed) index += printable(problem.text) + "\n";
  }
  if (index.empty()) return {};
  if (state.simulates_gpus()) index += "The GPUs of this run were simulated.\n";
  return replace_file(run_folder / kFailureLogsFile, [&](const fs::path& draft) -> Result<> {
    Tarball tarball;
    COORD_TRY(tarball.open(draft));
    COORD_TRY(tarball.add_text("failures.txt", index));
    for (const fs::path& folder : folders) {
      for (const std::string& file : files_under(run_folder / folder)) {
        COORD_TRY(tarball.add_file(folder / file, run_folder / folder / file));
      }
    }
    return tarball.close();
  });
}

}  // namespace coord
