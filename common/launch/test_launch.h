// How a test's process starts, worked out once: an agent runs it, and `coord repro` prints it.
// For `repro`, folders and the ids of GPUs are stand-ins that its script fills in, so they are only
// ever joined to other text.
#pragma once

#include "common/launch/variables.h"
#include "common/model/attempt.h"

namespace coord {

// What an agent adds to a command in order to follow its cases. `repro` adds nothing.
struct Following {
  Strings flags;    // They come before the shard's `args`.
  Strings targets;  // If there are any, they replace the shard's item.
};

struct LaunchRequest {
  const Assignment& assignment;
  NodeFolders folders;
  std::string origin_root;  // The coordinator's, which build outputs may name.
  Following following;
};

struct TestLaunch {
  Strings argv;
  std::string cwd;              // Empty: the shard's.
  VariableChanges variables;    // After those of the attempt and the rank.
  bool takes_arguments = true;  // More words at the end of `argv` would reach the test.
  Strings unjudged;             // Notes on what the exit code alone doesn't show.
};

// True if this node runs `workers` in place of the test.
bool runs_workers(const Assignment& assignment);

// For a command of the manifest, such as `run` or `before`.
TestLaunch command_launch(const Command& command, const NodeFolders& folders);

Strings resolve_all(const std::vector<NodeText>& texts, const NodeFolders& folders);
// A path that the manifest gave relative to the root.
std::string path_in_root(const std::string& path, const NodeFolders& folders);
std::string python_of(const ShardSpec& spec, const NodeFolders& folders);

// Replaces the folder `from` wherever it stands whole, or starts a path.
std::string with_root_moved(std::string_view text, std::string_view from, std::string_view to);

}  // namespace coord
