// `isolate: none`: puts test files together in one process, and gives each its part of the result.
#pragma once

#include "coordinator/core/recorder.h"
#include "coordinator/schedule/estimates.h"

namespace coord {

// It asks for company, could have it, and has yet to run. Its first company may have been cut off.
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
// Which members may share a process again. Those that had run stay away from those that had not, so
// that no further crash repeats them. Where no file is to blame, each goes alone.
std::vector<std::vector<ShardIndex>> regroup(const Shard& company);

}  // namespace coord
