// SIGINT, SIGTERM and SIGHUP, for a program that ends in order when it gets one, and in time
// whatever it is stuck in. The signal is never taken, so every thread can see that it has come.
#pragma once

#include <chrono>

#include "common/base/duration.h"

namespace coord::interruption {

// After a signal, the process ends by then.
inline constexpr Duration kLimit = std::chrono::milliseconds(4850);

// Call it before the first thread starts. A second call does nothing.
void watch();
// The signal that has come, or 0.
int signal();
// Readable from the signal on.
int fd();
// Ends the process with `exit_code` if it still lives after `time`.
void exit_within(Duration time, int exit_code);

}  // namespace coord::interruption
