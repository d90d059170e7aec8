// An agent that coord started through ssh or srun gets its keys on standard input, and stops when
// that closes.
#pragma once

#include "common/wire/keys.h"

namespace coord {

struct Attachment {
  Keys keys;
  std::string endpoint;  // The coordinator's own, or the near end of the tunnel.
  std::string address;   // Where other nodes reach this one.
  Fd lifeline;
  Fd in_use;  // Keeps other runs from evicting this copy of the agent.
};

// Takes over standard input and output. `port` is the coordinator's; with 0 it only tunnels.
Result<Attachment> attach(int port);

}  // namespace coord
