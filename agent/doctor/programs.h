// Checks of the optional programs that coord calls.
#pragma once

#include "agent/doctor/diagnosis.h"

namespace coord {

Diagnosis check_mpi();
// Asks the clients for their versions, and connects to no daemon.
Diagnoses check_containers(bool has_gpus);
Diagnosis check_debugger();

}  // namespace coord
