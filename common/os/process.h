// Starts and waits for child processes, and sets this process up.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

#include "common/base/duration.h"
#include "common/base/result.h"
#include "common/base/text.h"

namespace coord {

using Environment = std::map<std::string, std::string>;

Environment current_environment();

struct SpawnRequest {
  Strings argv;                    // argv[0] is looked up in the child's PATH, from its folder.
  std::optional<Environment> env;  // Default: this process's.
  std::string cwd;                 // Default: this process's.
  // The child's descriptors, each with the one of ours that it copies. Standard input defaults to
  // /dev/null; standard output and error, to ours.
  std::map<int, int> fds;
  bool new_session = false;
  bool new_group = false;  // In our session. Unlike a session's leader, it may call setpgid.
  // Lets this process's other descendants attach a debugger to it, which Yama would refuse.
  bool debuggable = false;
};

// Looks a program up in the PATH of `env`, whose relative entries start from `cwd`.
Result<std::string> find_program(const std::string& name, const Environment& env,
                                 const std::string& cwd = "");

// The child starts with no signal blocked or ignored.
Result<pid_t> spawn(const SpawnRequest& request);
// With `env` in place of the request's, which spares a copy.
Result<pid_t> spawn(const SpawnRequest& request, const Environment& env);

// Waits for a child, and returns the status of waitpid.
int wait_for(pid_t child);

struct Captured {
  int wait_status = 0;
  bool timed_out = false;  // It was killed, and is not waited for: it may be stuck in a driver.
  std::string out;
  std::string err;

  [[nodiscard]] bool succeeded() const { return !timed_out && wait_status == 0; }
};

// Runs a short helper program to its end. Blocks.
Result<Captured> capture(SpawnRequest request, Duration limit);

// One field of `status` in a process's or thread's folder of /proc. Empty if it has gone.
std::string status_field(const std::string& proc_folder, std::string_view name);

// Opens /dev/null for any of descriptors 0 to 2 that is closed, so that no other file lands there.
void open_standard_streams();

// Lets this process open as many files as it may. Its children keep the limit that it started with,
// since a program that uses select breaks with more.
void raise_file_limit();

// The time on a clock that never jumps.
Duration monotonic_now();

// As a container's PID 1, a process inherits every orphan, and signals that it doesn't handle are
// dropped. There this forks and returns in the child, while PID 1 passes signals on, reaps, and
// exits as the child does. Call it first in `main`.
void act_as_init_if_first();

}  // namespace coord
