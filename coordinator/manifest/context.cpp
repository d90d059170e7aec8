#include "coordinator/manifest/context.h"

#include "coordinator/manifest/limits.h"

namespace coord::manifest {

Context::Context(const Disk& files, std::size_t shard_limit)
    : disk(files), max_shards(shard_limit), max_bytes(shard_limit * kMeanShardBytes + kMiB) {}

bool Context::spend(std::size_t bytes, Position at) {
  if (exhausted()) return false;
  bytes_spent += bytes + kValueBytes;
  if (!exhausted()) return true;
  errors.add(at, fmt::format("the settings of all shards come to over {} MiB", max_bytes / kMiB),
             "move long scripts and lists into files, or make the matrix smaller");
  return false;
}

void Context::refuse_shard_count(Position at) {
  errors.add(at, fmt::format("the manifest makes more than {} shards", max_shards),
             "make the matrix or the globs narrower, or split the manifest");
}

}  // namespace coord::manifest
