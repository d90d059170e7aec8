// Checks of the optional programs that coord calls.
#pragma once

#include "agent/doctor/checkup.h"

namespace coord {

Checkup check_mpi();
// Asks the clients for their versions, and connects to no daemon.
Checkups check_containers(bool has_gpus);
Checkup check_debugger();

}  // namespace coord
