// Native stacks, from gdb or eu-stack.
#pragma once

#include "agent/hangs/stacks.h"
#include "common/base/duration.h"

namespace coord {

inline constexpr std::string_view kInstallDebugger =
    "install gdb or eu-stack (Debian and Ubuntu: apt install gdb)";

// The path of the better one that is on PATH.
std::optional<fs::path> find_debugger();

// Yama's kernel.yama.ptrace_scope, or 0 where it doesn't restrict this process.
int ptrace_restriction();
// What to do where a debugger may not attach.
std::string ptrace_fix();

// `brief` takes only the innermost frames, and reads no separate debug files, which is slow.
Result<std::vector<ThreadStack>> native_stacks(const fs::path& debugger, pid_t pid, bool brief,
                                               Duration limit);

}  // namespace coord
