#include "common/os/disk_space.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <limits>

namespace coord {

DiskSpace DiskSpace::of(const fs::path& folder) {
  struct statvfs disk {};
  if (statvfs(folder.c_str(), &disk) != 0) return {};
  return {.capacity = std::uint64_t{disk.f_blocks} * disk.f_frsize,
          .available = std::uint64_t{disk.f_bavail} * disk.f_frsize,
          .has_inodes = disk.f_files == 0 || disk.f_favail > 0};
}

std::uint64_t DiskSpace::spare() const {
  constexpr std::uint64_t kLargestMargin = 1 << 30;
  if (capacity == 0) return std::numeric_limits<std::uint64_t>::max();
  return available - std::min({available, kLargestMargin, capacity / 10});
}

std::uint64_t size_on_disk(std::uint64_t bytes) {
  constexpr std::uint64_t kBlock = 4096;
  return std::max(bytes, bytes + (kBlock - 1)) / kBlock * kBlock;
}

}  // namespace coord
