#pragma once

#include <map>
#include <set>

#include "coordinator/store/journal.h"
#include "coordinator/store/layout.h"

namespace coord {

// The directory of a live run, which it keeps locked.
class RunDirectory {
 public:
  // A new one under the root's .coord/runs/.
  static Result<RunDirectory> create_default(const fs::path& root);
  // Replaces a run that isn't live, and refuses any other folder that isn't empty.
  static Result<RunDirectory> create_at(const fs::path& folder);
  // A run that isn't live. Nothing in it changes yet.
  static Result<RunDirectory> reopen(const fs::path& folder);
  // Points the link .coord/last here, if the root has a .coord.
  void mark_as_last(const fs::path& root) const;
  // Cuts a torn last line off the journal, or all from its damage on, and removes the reports.
  Result<> prepare_to_resume(const std::optional<JournalDamage>& damage);

  [[nodiscard]] const fs::path& path() const { return path_; }

  Result<> append(std::string_view journal_lines);
  // Keeps room on the disk for the journal's next lines. If this fails the run must stop, and the
  // room that was kept takes the last results.
  Result<> reserve_room();
  void release_room();
  // `file` is relative to the run directory.
  Result<> append_file(AttemptId attempt, const fs::path& file, std::string_view bytes);

  // A test that runs `git clean` can delete the directory.
  [[nodiscard]] bool was_deleted() const { return !is_still_at(journal_, path_ / kJournalFile); }
  // Makes the directory again, and its journal from the file that is still open.
  Result<> restore();
  // Marks what the attempt has written so far, and the journal, as due for a sync.
  void settle(AttemptId attempt);
  std::set<fs::path> take_unsynced() { return std::exchange(unsynced_, {}); }

 private:
  static Result<RunDirectory> lock(const fs::path& folder, std::string_view hint);
  void remove_reports() const;
  Result<Fd> copy_journal(const fs::path& to) const;

  fs::path path_;
  Fd journal_;
  bool is_torn_ = false;
  off_t reserved_ = 0;
  std::map<AttemptId, std::set<fs::path>> written_;
  std::set<fs::path> unsynced_;
};

Result<> check_is_run(const fs::path& folder);
// Makes the root's .coord/.
Result<fs::path> state_folder(const fs::path& root);
// RUN of the command line. Empty: the last run of the root that holds the current folder.
fs::path find_run(const std::string& given);

}  // namespace coord
