// The part of the history that `gpu_memory` reads: what each shard has used of a GPU and its node.
#pragma once
#include "common/os/sqlite.h"
#include "coordinator/state/state.h"

namespace coord {

class Footprints {
 public:
  // `root` holds the shards' files.
  explicit Footprints(fs::path root = {}) : root_(std::move(root)) {}

  // The database must have the table.
  Result<> read(Database& database);
  // Completes the shard's footprint and forecast. It reads the shard's file.
  void inform(ShardSpec& spec) const;

  // Within the transaction that adds the run. It makes the table, and reads the shards' files.
  static Result<> record(Database& database, const State& state);

 private:
  // On one model of GPU.
  struct Measure {
    std::string model;
    std::string digest;  // Of the shard as it was.
    std::int64_t peak_mib = 0;
    std::int64_t card_mib = 0;
    std::int64_t host_mib = 0;
    int load = 0;
  };

  fs::path root_;
  std::map<std::string, std::vector<Measure>> by_shard_;
};

}  // namespace coord
