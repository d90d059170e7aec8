// Divides shards among slices. Runners that can't reach each other must all get the same answer, so
// it depends only on the shards and their `estimate`, and uses no floating point.
#pragma once

#include <span>

#include "common/model/shard.h"

namespace coord {

// The slice of each shard, from 0. Shards that wait for each other, or have a lock or a node in
// common, get the same one. `shards` are sorted by id.
std::vector<int> divide(std::span<const ShardSpec* const> shards, int slices);

}  // namespace coord
