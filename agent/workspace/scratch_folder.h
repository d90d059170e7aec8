// An agent's private folder, which holds those of its attempts. A locked file in it shows that the
// agent lives, so that a later agent can remove the folder of one that was killed.
#pragma once

#include <memory>
#include <mutex>

#include "common/os/files.h"

namespace coord {

class ScratchFolder {
 public:
  // `work_dir` is where each $COORD_OUT is made. Empty: in this folder.
  static Result<std::shared_ptr<ScratchFolder>> create(const std::string& work_dir);

  // Short enough for a socket.
  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] const fs::path& work() const { return work_; }
  // The folder counts as in use while a copy of this is open.
  [[nodiscard]] int lock() const { return lock_.get(); }

  // These may block. The first makes again what a cleaner of temporary files has removed.
  Result<> restore();
  void remove_those_of_dead_agents() const;

 private:
  TempFolder folder_;
  fs::path path_;
  fs::path work_;
  Fd lock_;
  std::mutex restoring_;  // Attempts are set up side by side.
};

// How the names of an agent's folders in a `--work-dir` start.
std::string out_folder_prefix(const fs::path& scratch);

}  // namespace coord
