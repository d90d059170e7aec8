// How a shard's `service` becomes a task that runs the server, and what passes between the two.
#pragma once
#include "common/model/shard.h"

namespace coord {

// A server without `ports` has a fixed port, on which another could answer in its place.
inline const std::string kFixedPortLock = "a service without `ports`";

// The task that runs one copy of the service that `client` names.
ShardSpec server_of(const ShardSpec& client);

// Sets the variables of the service's `ports`, to the numbers that its server got.
void add_service_ports(ShardSpec& client, const std::vector<int>& ports);

// Why a server has ended, and then the last lines of its log, all on one line.
std::string with_last_words(std::string_view reason, std::string_view log_end);

}  // namespace coord
