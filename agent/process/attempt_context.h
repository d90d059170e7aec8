// An attempt as it is set up on this node.
#pragma once

#include "agent/process/launch.h"
#include "common/launch/test_launch.h"

namespace coord {

struct AttemptContext {
  Assignment assignment;
  std::string input;
  NodeFolders folders;
  std::string origin_root;  // The coordinator's, which build outputs may name.
  fs::path scratch;         // For coord's own files; short enough for a socket.
  Launch base;              // The folder, variables and output that all of its processes share.
  bool has_own_shared_memory = false;  // Its container has a /dev/shm, which goes with it.

  [[nodiscard]] const ShardSpec& spec() const { return assignment.spec; }
  [[nodiscard]] Launch launch_of(const Command& command, Launch launch) const;
  // Completes `launch` as the shard's framework starts its test.
  [[nodiscard]] Result<Launch> launch_of_test(Launch launch, Following following = {}) const;
  [[nodiscard]] Strings resolve(const std::vector<NodeText>& texts) const;
  // A path that the manifest gave relative to the root.
  [[nodiscard]] fs::path in_root(const std::string& path) const;
  [[nodiscard]] std::string python() const;
  // True if this node runs `workers` in place of the test.
  [[nodiscard]] bool is_worker() const { return runs_workers(assignment); }
  // True if all of its nodes share a loopback interface.
  [[nodiscard]] bool is_on_one_host() const;
};

// The folder of one of the Python scripts that the agent carries.
fs::path script_folder(std::string_view name);

}  // namespace coord
