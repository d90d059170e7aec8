// An attempt's private folders. To make and remove them takes the disk longer than a short test
// runs, so a set that its attempt never touched serves another, under new names.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "common/os/files.h"

namespace coord {

class AttemptFolders {
 public:
  static Result<AttemptFolders> create(const fs::path& scratch_parent, const fs::path& out_parent);

  [[nodiscard]] const fs::path& scratch() const { return scratch_.path(); }
  [[nodiscard]] const fs::path& out() const { return out_.path(); }
  [[nodiscard]] fs::path tmp() const { return scratch() / "tmp"; }
  // A FIFO.
  [[nodiscard]] fs::path output() const { return scratch() / "output"; }

 private:
  friend class SpareFolders;
  // The inode, the mode and the time of the last change.
  using Stamp = std::vector<std::int64_t>;

  [[nodiscard]] Stamp stamp() const;
  [[nodiscard]] bool is_untouched() const;

  TempFolder scratch_;
  TempFolder out_;
  Stamp handed_out_;
};

// Any thread may use it.
class SpareFolders {
 public:
  std::optional<AttemptFolders> take();
  // For an attempt whose processes are surely gone. Takes the folders only if they are as new.
  void offer(std::optional<AttemptFolders>& folders);

 private:
  std::mutex mutex_;
  std::vector<AttemptFolders> spares_;
};

}  // namespace coord
