#include "coordinator/store/run_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "common/os/disk_space.h"

namespace coord {
namespace {

constexpr std::array kReports{kResultsFile,     kJunitFile,   kReportFile,
                              kFailureLogsFile, kMetricsFile, kCoverageFolder};

// Without a journal that shows it, only the names tell that a run has left all that is there.
bool holds_only_files_of_a_run(const fs::path& folder) {
  std::vector<std::string_view> names{kJournalFile, kLiveFile, kLogsFolder, kTasksFolder};
  names.insert(names.end(), kReports.begin(), kReports.end());
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (std::find(names.begin(), names.end(), entry->path().filename().native()) == names.end())
      return false;
  }
  return !error;
}

std::string time_for_name() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y%m%d-%H%M%S", localtime_r(&now, &parts));
  return text.data();
}

}  // namespace

Result<RunDirectory> RunDirectory::create_default(const fs::path& root) {
  const fs::path home = root / ".coord";
  if (auto made =
          state_folder(root).and_then([&](const fs::path&) { return make_folders(home / "runs"); });
      !made) {
    return fail("{}\n  hint: --out DIR puts the results elsewhere", made.error().message);
  }
  const std::string time = time_for_name();
  fs::path name = fs::path("runs") / time;
  std::error_code error;
  for (int copy = 2; !fs::create_directory(home / name, error) && !error; ++copy) {
    name = fmt::format("runs/{}-{}", time, copy);
  }
  return create_at(home / name);
}

void RunDirectory::mark_as_last(const fs::path& root) const {
  std::error_code error;
  const fs::path home = fs::canonical(root / ".coord", error);
  const fs::path own = fs::canonical(path_, error);
  if (home.empty() || own.empty()) return;
  // A file system without links still gets its run.
  (void)replace_file(home / "last", [&](const fs::path& draft) -> Result<> {
    fs::create_symlink(lies_under(own, home.parent_path()) ? own.lexically_relative(home) : own,
                       draft, error);
    return {};
  });
}

Result<RunDirectory> RunDirectory::create_at(const fs::path& folder) {
  COORD_TRY(make_folders(folder));
  std::error_code error;
  const std::string name = one_line(folder.native());
  const fs::path journal = folder / kJournalFile;
  if (!fs::is_empty(folder, error) && !is_journal(journal) &&
      !(is_unwritten_journal(journal) && holds_only_files_of_a_run(folder))) {
    return fail(
        "{} is not empty, and holds no run of coord\n  hint: give --out a new or empty folder",
        name);
  }
  auto directory = lock(folder, "wait for it, or give --out another folder");
  COORD_TRY(directory);
  directory->remove_reports();
  for (const std::string_view old : {kLogsFolder, kTasksFolder, kDamagedJournalFile})
    remove_tree(folder / old);
  if (ftruncate(directory->journal_.get(), 0) != 0)
    return fail("can't replace the run in {}: {}", name, system_error_text());
  return directory;
}

Result<RunDirectory> RunDirectory::reopen(const fs::path& folder) {
  COORD_TRY(check_is_run(folder));
  return lock(folder, "`coord status` shows what it does");
}

Result<RunDirectory> RunDirectory::lock(const fs::path& folder, std::string_view hint) {
  auto file = open_file(folder / kJournalFile, O_RDWR | O_CREAT | O_APPEND);
  COORD_TRY(file);
  // Other errors mean a file system without locks.
  if (flock(file->get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return fail("a live run is using {}\n  hint: {}", one_line(folder.native()), hint);
  RunDirectory directory;
  std::error_code error;
  directory.path_ = fs::absolute(folder, error).lexically_normal();
  directory.journal_ = std::move(*file);
  return directory;
}

void RunDirectory::remove_reports() const {
  for (const std::string_view old : kReports) remove_tree(path_ / old);
}

// The copy is open and locked, as a live run's journal is.
Result<Fd> RunDirectory::copy_journal(const fs::path& to) const {
  Fd copy;
  const auto write_copy = [&](const fs::path& draft) -> Result<> {
    auto file = open_file(draft, O_RDWR | O_CREAT | O_TRUNC | O_APPEND);
    COORD_TRY(file);
    copy = std::move(*file);
    flock(copy.get(), LOCK_EX | LOCK_NB);
    lseek(journal_.get(), 0, SEEK_SET);
    for (std::string buffer;;) {
      const auto bytes = read_some(journal_.get(), buffer);
      const Result<> copied =
          bytes.and_then([&](std::string_view some) { return write_all(copy.get(), some); });
      if (!copied) return fail("can't write {}: {}", one_line(to.native()), copied.error().message);
      if (bytes->empty()) return {};
    }
  };
  COORD_TRY(replace_file(to, write_copy));
  return copy;
}

Result<> RunDirectory::restore() {
  const fs::path journal = path_ / kJournalFile;
  if (path_exists(journal))
    return fail("{} was replaced while the run wrote to it", one_line(journal.native()));
  // The deletion may still be going on.
  constexpr int kTries = 5;
  Result<Fd> copy = copy_journal(journal);
  for (int tries = 1; !copy && tries < kTries; ++tries) copy = copy_journal(journal);
  if (!copy) return fail("the run directory was deleted, and {}", copy.error().message);
  journal_ = std::move(*copy);
  reserved_ = 0;
  if (const fs::path home = path_.parent_path().parent_path(); home.filename() == ".coord" &&
                                                               state_folder(home.parent_path()) &&
                                                               !path_exists(home / "last"))
    mark_as_last(home.parent_path());
  return {};
}

Result<> RunDirectory::prepare_to_resume(const std::optional<JournalDamage>& damage) {
  if (damage) COORD_TRY(copy_journal(path_ / kDamagedJournalFile));
  std::array<char, 4096> block{};
  off_t end = damage ? static_cast<off_t>(damage->offset) : lseek(journal_.get(), 0, SEEK_END);
  for (std::size_t newline = std::string::npos; end > 0 && newline == std::string::npos;) {
    const off_t begin = std::max<off_t>(0, end - static_cast<off_t>(block.size()));
    if (pread(journal_.get(), block.data(), end - begin, begin) != end - begin)
      return fail("can't read the journal: {}", system_error_text());
    newline = std::string_view(block.data(), end - begin).rfind('\n');
    end = newline == std::string::npos ? begin : begin + static_cast<off_t>(newline) + 1;
  }
  if (ftruncate(journal_.get(), end) != 0)
    return fail("can't write the journal: {}", system_error_text());
  remove_reports();
  return {};
}

Result<> check_is_run(const fs::path& folder) {
  const fs::path journal = folder / kJournalFile;
  if (is_journal(journal) || is_unwritten_journal(journal)) return {};
  return fail(
      "{} holds no run of coord\n  hint: name a run's directory: one in .coord/runs, or the folder "
      "that was given as --out",
      quote(folder.native()));
}

Result<fs::path> state_folder(const fs::path& root) {
  const fs::path home = root / ".coord";
  COORD_TRY(make_folders(home));
  if (!path_exists(home / ".gitignore")) COORD_TRY(replace_file(home / ".gitignore", "*\n"));
  return home;
}

fs::path find_run(const std::string& given) {
  std::error_code error;
  fs::path run = given;
  for (fs::path folder = fs::current_path(error); run.empty(); folder = folder.parent_path()) {
    if (path_exists(folder / ".coord/last") || !folder.has_relative_path())
      run = path_exists(folder / ".coord/last") ? folder / ".coord/last" : ".coord/last";
  }
  // The link may move on to a later run.
  const fs::path resolved = fs::canonical(run, error);
  return error ? run : resolved;
}

Result<> RunDirectory::append(std::string_view journal_lines) {
  // After a failed write the last line is torn, and must stay the last.
  if (is_torn_) return fail("the journal is closed");
  const Result<> written = write_all(journal_.get(), journal_lines);
  if (written) return {};
  is_torn_ = true;
  return fail("can't write {}: {}", one_line((path_ / kJournalFile).native()),
              written.error().message);
}

Result<> RunDirectory::reserve_room() {
  constexpr off_t kRoom = 64 << 10;
  const auto end = static_cast<off_t>(size_on_disk(lseek(journal_.get(), 0, SEEK_END)));
  if (end + kRoom <= reserved_) return {};
  // Other errors mean a file system that can't do this.
  if (fallocate(journal_.get(), FALLOC_FL_KEEP_SIZE, end, kRoom) != 0 &&
      (errno == ENOSPC || errno == EDQUOT))
    return system_failure("can't write " + one_line((path_ / kJournalFile).native()), errno);
  reserved_ = end + kRoom;
  return {};
}

void RunDirectory::release_room() {
  if (ftruncate(journal_.get(), lseek(journal_.get(), 0, SEEK_END)) == 0) reserved_ = 0;
}

Result<> RunDirectory::append_file(AttemptId attempt, const fs::path& file,
                                   std::string_view bytes) {
  const fs::path path = path_ / file;
  constexpr int kFlags = O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW;
  auto fd = open_file(path, kFlags);
  if (!fd && fd.error().number == ENOENT)
    fd = make_folders(path.parent_path()).and_then([&] { return open_file(path, kFlags); });
  COORD_TRY(fd);
  written_[attempt].insert(path);
  return write_all(fd->get(), bytes).map_error([&](const Error& error) {
    return Error{fmt::format("can't write {}: {}", one_line(path.native()), error.message)};
  });
}

void RunDirectory::settle(AttemptId attempt) {
  if (auto files = written_.extract(attempt)) unsynced_.merge(files.mapped());
  unsynced_.insert(path_ / kJournalFile);
}

}  // namespace coord
