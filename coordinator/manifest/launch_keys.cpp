// The keys that say how a shard's processes are started.
#include "coordinator/manifest/key_rows.h"

namespace coord::manifest {
namespace {

std::vector<NodeText> argument_list(Reader& in, const Value& value) {
  std::vector<NodeText> list;
  for (const Value* element : elements_of(value)) set(list.emplace_back(), in.argument(*element));
  return list;
}

// clang-format off
constexpr auto kLaunchKeys = std::to_array<Key>({
  {"launcher", Shape::Text, Level::Shard, kAllKinds, "What starts the ranks: none, mpi, per_rank or per_node.",
   APPLY { read_enum(in, value, draft.spec.launcher); }},
  {"ranks_per_node", Shape::Integer, Level::Shard, kAllKinds,
   "Ranks that the launcher starts on each node.",
   APPLY { draft.ranks_per_node = in.integer(value, 1, kMaxCount); }},
  {"launcher_args", Shape::Texts, Level::Shard, kAllKinds, "More arguments for mpirun.",
   APPLY { draft.spec.launcher_args = argument_list(in, value); }},
  {"workers", Shape::Command, Level::Shard, kAllKinds,
   "With per_node, the command of all nodes but the first.",
   APPLY { set(draft.spec.workers, in.command(value)); }},
});
// clang-format on

}  // namespace

std::span<const Key> launch_keys() { return kLaunchKeys; }

}  // namespace coord::manifest
