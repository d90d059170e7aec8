// Checks of what the kernel and the file system allow.
#pragma once

#include "agent/doctor/checkup.h"

namespace coord {

Checkup check_shared_memory();
Checkup check_open_files();
Checkup check_locked_memory();
Checkup check_process_limit();
Checkup check_ptrace();
Checkup check_lock_folder();

}  // namespace coord
