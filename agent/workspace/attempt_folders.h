// An attempt's private folders. To make and remove them takes the disk longer than a short test
// runs, so a set that a short, plain command never touched serves another, under new names.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "common/base/duration.h"
#include "common/os/files.h"

namespace coord {

class AttemptFolders {
 public:
  static Result<AttemptFolders> create(const fs::path& scratch_parent, const fs::path& out_parent);

  [[nodiscard]] const fs::path& scratch() const { return scratch_.path(); }
  [[nodiscard]] std::string out() const {
    return out_elsewhere_ ? out_elsewhere_->path().native() : scratch().native() + "/out";
  }
  [[nodiscard]] std::string tmp() const { return scratch().native() + "/tmp"; }
  // A FIFO.
  [[nodiscard]] std::string output() const { return scratch().native() + "/output"; }

 private:
  friend class SpareFolders;
  // The inode, the mode, and for a folder when its entries and when anything else last changed.
  using Stamp = std::array<std::int64_t, 4>;
  struct Stamps {
    Stamp scratch, out, tmp, output;
    bool operator==(const Stamps&) const = default;
  };

  [[nodiscard]] Stamps stamps() const;
  // False if they were touched, or can't serve for another reason.
  bool renew(Duration longest_use);

  TempFolder scratch_;
  std::optional<TempFolder> out_elsewhere_;
  Stamps handed_out_{};
  Duration taken_{};
  Duration checked_{};
};

// Any thread may use it.
class SpareFolders {
 public:
  // A longer test gains nothing, and may have had a daemon open or mount its folders, which no new
  // name undoes.
  explicit SpareFolders(Duration longest_use = std::chrono::milliseconds(100))
      : longest_use_(longest_use) {}

  // May block.
  std::optional<AttemptFolders> take();
  // Only a set that was found in order a moment ago, with room on its disks. Never blocks.
  std::optional<AttemptFolders> take_fresh();
  // For an attempt whose processes are surely gone. Removes them unless they are as new. May block.
  void offer(AttemptFolders folders);

 private:
  std::optional<AttemptFolders> take_checked_since(Duration time);

  Duration longest_use_;
  std::mutex mutex_;
  std::vector<AttemptFolders> spares_;  // The latest last.
};

}  // namespace coord
