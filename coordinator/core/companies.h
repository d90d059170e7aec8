// `isolate: none`: puts test files together in one process, and gives each its part of the result.
#pragma once

#include "coordinator/core/recorder.h"
#include "coordinator/schedule/estimates.h"

namespace coord {

// The shard has `isolate: none`, can share a process, and has yet to run. That includes a shard
// whose first company was cut off.
bool wants_company(const State& state, const Shard& shard);
// Files with the same key run alike.
std::string company_key(const ShardSpec& spec);

// The task that runs `members`, which have one key.
ShardSpec company_of(const State& state, std::vector<Companion> members);
// Shares the shards out, so that the companies would end together. Some may have one member.
std::vector<std::vector<Companion>> form_companies(const State& state, const Estimates& estimates,
                                                   const std::vector<ShardIndex>& shards);

// For a company whose attempt has just ended: records an attempt for each member whose result it
// shows, and returns those members. The others are as if they had never begun.
std::vector<ShardIndex> share_attempt(Recorder& run, ShardIndex company);
// Groups the members that may share a process again. Files that had run are kept apart from files
// that had not, so that another crash doesn't repeat them. If no file is to blame, each runs alone.
std::vector<std::vector<ShardIndex>> regroup(const Shard& company);

}  // namespace coord
