// Checks of what the kernel and the file system allow.
#pragma once

#include "agent/doctor/diagnosis.h"

namespace coord {

Diagnosis check_shared_memory();
Diagnosis check_open_files();
Diagnosis check_locked_memory();
Diagnosis check_process_limit();
Diagnosis check_ptrace();
Diagnosis check_lock_folder();

}  // namespace coord
