// Reading large files in part. Every error names its path.
#pragma once

#include "common/base/elf.h"
#include "common/os/files.h"

namespace coord {

// Appends exactly `size` bytes to `out`.
Result<> read_range(const fs::path& path, std::uint64_t offset, std::uint64_t size,
                    std::string& out);
// The Hasher's digest of the first `size` bytes.
Result<std::string> hash_file(const fs::path& path, std::uint64_t size);
// Empty if it can't be read.
Linkage linkage_of(const fs::path& path);

}  // namespace coord
