// The keys that say how a shard's processes are started.
#include "coordinator/manifest/key_rows.h"

namespace coord::manifest {
namespace {

// clang-format off
constexpr auto kLaunchKeys = std::to_array<Key>({
  {"launcher", Shape::Text, Level::Shard, kAllKinds, "What starts the ranks: none or mpi.",
   APPLY { read_enum(in, value, draft.spec.launcher); }},
  {"ranks_per_node", Shape::Integer, Level::Shard, kAllKinds,
   "Ranks that the launcher starts on each node.",
   APPLY { draft.ranks_per_node = in.integer(value, 1, kMaxCount); }},
});
// clang-format on

}  // namespace

std::span<const Key> launch_keys() { return kLaunchKeys; }

}  // namespace coord::manifest
