// The bounds of a manifest. docs/reference/manifest.md states them.
#pragma once

#include <cstddef>

namespace coord::manifest {

inline constexpr std::size_t kMiB = std::size_t{1} << 20;

inline constexpr std::size_t kMaxManifestBytes = 32 * kMiB;  // With all that it includes.
inline constexpr std::size_t kMaxManifestFiles = 1000;
inline constexpr std::size_t kMaxDepth = 64;  // Of lists and maps, and of includes.
inline constexpr std::size_t kMaxShards = 500'000;
inline constexpr std::size_t kMaxMatrixKeys = 64;
inline constexpr std::size_t kMaxContentsBytes = 64 * kMiB;
inline constexpr int kMaxGpus = 1024;

// Aliases and matrices multiply text. These bound the result, in which each value counts as its
// text plus kValueBytes.
inline constexpr std::size_t kValueBytes = 32;
inline constexpr std::size_t kMaxTreeBytes = 256 * kMiB;
inline constexpr std::size_t kMeanShardBytes = 2048;

}  // namespace coord::manifest
