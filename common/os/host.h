// Facts about this machine.
#pragma once

#include <sys/types.h>

#include <string>

namespace coord {

std::string host_name();
// The user's number, where the system has no name for it.
std::string name_of_user(uid_t user);

// The cores that this process may use.
int core_count();

// Equal for processes that share a kernel.
std::string host_identity();

// Equal for processes that share a loopback interface.
std::string network_identity();

// coord's folder in the user's cache. Empty if the user has none.
std::string user_cache_folder();

// Where GPUs are leased: $COORD_LOCK_DIR as an absolute path, or /tmp/coord-locks.
std::string lock_folder();

// The address that this machine would send from to reach `host`. Sends nothing to it.
std::string address_towards(const std::string& host);

}  // namespace coord
