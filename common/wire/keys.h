// The CURVE keys of a cluster. Each side's file holds its own secret and the other's public key, so
// an agent's file is no means to pose as the coordinator.
#pragma once

#include "common/base/fields.h"
#include "common/os/files.h"

namespace coord {

enum class Side { Coordinator, Agent };
COORD_ENUM_NAMES(Side, "coordinator", "agent")

// All in Z85.
struct Keys {
  std::string secret_key;
  std::string public_key;
  std::string peer_key;
};

// Writes coordinator.key and agent.key, for their owner's eyes alone. Overwrites neither.
Result<> generate_keys(const fs::path& folder);

Result<Keys> load_keys(const fs::path& file, Side side);

}  // namespace coord
