#pragma once

#include <map>
#include <unordered_set>

#include "coordinator/manifest/diagnostics.h"
#include "coordinator/manifest/disk.h"

namespace coord::manifest {

// What all steps of reading and planning one manifest share.
struct Context {
  Context(const Disk& files, std::size_t shard_limit);

  // Counts text that is about to be made. False, with an error, once there is too much.
  bool spend(std::size_t bytes, Position at);
  [[nodiscard]] bool exhausted() const { return bytes_spent > max_bytes; }
  void refuse_shard_count(Position at);

  const Disk& disk;
  const std::size_t max_shards;
  const std::size_t max_bytes;
  std::size_t bytes_spent = 0;

  fs::path root;
  std::map<std::string, std::string, std::less<>> vars;
  Diagnostics errors;
  std::vector<Diagnostic> warnings;
  // Known to compile, so that shards that share one don't each pay for it.
  std::unordered_set<std::string> good_patterns;
  std::unordered_set<std::string> good_globs;
};

}  // namespace coord::manifest
