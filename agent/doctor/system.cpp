#include "agent/doctor/system.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <csignal>

#include "agent/hangs/native_stacks.h"
#include "common/os/host.h"
#include "common/os/process.h"

namespace coord {
namespace {

constexpr std::uint64_t kSharedMemoryWanted = 1 << 30;
constexpr rlim_t kOpenFilesWanted = 4096;
constexpr rlim_t kProcessesWanted = 4096;

rlim_t soft_limit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

std::string limit_text(rlim_t limit) {
  return limit == RLIM_INFINITY ? "unlimited" : fmt::format("at most {}", limit);
}

std::string limit_fix(char flag, std::string_view name, std::string_view value) {
  return fmt::format(
      "ulimit -{0} {2}; if that is refused, raise {1} in /etc/security/limits.conf, or give a "
      "container --ulimit {1}={3}",
      flag, name, value, value == "unlimited" ? "-1" : value);
}

Result<> try_lock_in(const fs::path& folder) {
  const auto trial = TempFolder::create(folder, ".doctor-");
  COORD_TRY(trial);
  const auto file = open_file(trial->path() / "lock", O_RDWR | O_CREAT);
  COORD_TRY(file);
  if (flock(file->get(), LOCK_EX | LOCK_NB) == 0) return {};
  return fail("flock fails in {}: {}", folder.native(), system_error_text());
}

bool allows_others(const fs::path& path, mode_t rights) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & rights) == rights;
}

}  // namespace

Checkup check_shared_memory() {
  if (const auto trial = TempFolder::create("/dev/shm"); !trial) {
    return Checkup::problem(trial.error().message, "mount -t tmpfs -o mode=1777 tmpfs /dev/shm");
  }
  struct statvfs space {};
  statvfs("/dev/shm", &space);
  const std::uint64_t free = std::uint64_t{space.f_bavail} * space.f_frsize;
  const std::uint64_t size = std::uint64_t{space.f_blocks} * space.f_frsize;
  if (size == 0) return Checkup::ok("no limit on its size");
  const std::string text = fmt::format("{} of {} MiB free", free >> 20, size >> 20);
  // A little of it is always in use.
  if (free >= kSharedMemoryWanted / 10 * 9) return Checkup::ok(text);
  return Checkup::warning(
      text + "; NCCL and data loaders want about 1 GiB",
      size >= kSharedMemoryWanted
          ? "remove what dead jobs have left there"
          : "give a container --shm-size=1g or more; on a host, mount -o remount,size=8g /dev/shm");
}

Checkup check_open_files() {
  const rlim_t limit = soft_limit(RLIMIT_NOFILE);
  if (limit >= kOpenFilesWanted) return Checkup::ok(limit_text(limit));
  return Checkup::warning(limit_text(limit) + "; many ranks or data loaders can run out",
                          limit_fix('n', "nofile", "65536"));
}

Checkup check_locked_memory() {
  const rlim_t limit = soft_limit(RLIMIT_MEMLOCK);
  if (limit == RLIM_INFINITY) return Checkup::ok("unlimited");
  return Checkup::warning(
      fmt::format("at most {} KiB; NCCL and MPI need more over InfiniBand", limit >> 10),
      limit_fix('l', "memlock", "unlimited"));
}

Checkup check_process_limit() {
  const rlim_t limit = soft_limit(RLIMIT_NPROC);
  for (const char* file : {"/sys/fs/cgroup/pids.max", "/sys/fs/cgroup/pids/pids.max"}) {
    const auto most = parse_number<rlim_t>(trim(read_file(file, 64).value_or("")));
    if (!most || *most >= std::min(limit, kProcessesWanted)) continue;
    return Checkup::warning(limit_text(*most) + " in this cgroup, and each thread counts",
                            "give the container --pids-limit=-1");
  }
  if (limit >= kProcessesWanted) return Checkup::ok(limit_text(limit));
  return Checkup::warning(limit_text(limit) + ", and each thread counts",
                          limit_fix('u', "nproc", "65536"));
}

Checkup check_ptrace() {
  // A seccomp filter shows only in a trial.
  const pid_t child = fork();
  if (child == 0) {
    alarm(10);
    pause();
    _exit(0);
  }
  const bool attached = child > 0 && ptrace(PTRACE_SEIZE, child, nullptr, nullptr) == 0;
  const std::string reason = system_error_text();
  if (child > 0) {
    kill(child, SIGKILL);
    wait_for(child);
  }
  if (!attached) {
    return Checkup::warning(
        fmt::format("can't attach ({}), so hang reports will lack native stacks", reason),
        ptrace_fix());
  }
  if (ptrace_restriction() == 0) return Checkup::ok("permitted");
  return Checkup::warning(
      "kernel.yama.ptrace_scope limits native stacks to a test's first process, and leaves out its "
      "children",
      ptrace_fix());
}

Checkup check_lock_folder() {
  const fs::path folder = lock_folder();
  const std::string elsewhere = ", or set COORD_LOCK_DIR to the same local folder for every user";
  const std::string make = fmt::format("install -d -m 1777 {}", shell_word(folder.native()));

  fs::path existing = folder;
  while (!path_exists(existing) && existing.has_relative_path()) existing = existing.parent_path();
  if (!is_folder(existing)) {
    return Checkup::problem(existing.native() + " is not a folder",
                            "remove it and run " + make + elsewhere);
  }
  if (existing == folder && !allows_others(folder, S_IRWXO)) {
    return Checkup::problem(
        folder.native() + " is not open to all users, so some of them can't lease GPUs",
        "chmod 1777 " + shell_word(folder.native()) + elsewhere);
  }
  if (const Result<> locked = try_lock_in(existing); !locked)
    return Checkup::problem(locked.error().message, make + elsewhere);
  for (fs::path above = existing; above.has_relative_path(); above = above.parent_path()) {
    if (allows_others(above, S_IXOTH)) continue;
    return Checkup::problem(fmt::format("other users can't reach {}: {} is closed to them",
                                        folder.native(), above.native()),
                            "chmod o+x " + shell_word(above.native()) + elsewhere);
  }
  return Checkup::ok(folder.native() + (existing == folder ? " is open to all users"
                                                           : " will be made by the first run"));
}

}  // namespace coord
