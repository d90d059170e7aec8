// How much a disk can still take.
#pragma once

#include <cstdint>

#include "common/base/size.h"
#include "common/os/files.h"

namespace coord {

struct DiskSpace {
  std::uint64_t capacity = 0;  // In bytes. 0: the file system doesn't tell.
  std::uint64_t available = 0;
  bool has_inodes = true;

  // Of the disk that holds `folder`. May block.
  static DiskSpace of(const fs::path& folder);

  [[nodiscard]] bool is_full() const { return (capacity > 0 && available == 0) || !has_inodes; }
  // What bulky files may take, and still leave a margin: 1 GiB, or a tenth of a small disk.
  [[nodiscard]] std::uint64_t spare() const;
};

// The room that a file of this size takes, in whole blocks.
std::uint64_t size_on_disk(std::uint64_t bytes);

}  // namespace coord
