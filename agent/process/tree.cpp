#include "agent/process/tree.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>

#include "common/os/files.h"
#include "common/os/process.h"

namespace coord {
namespace {

Fd open_process(pid_t pid) {
  return Fd(open(fmt::format("/proc/{}", pid).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

// "pid (name) state parent …", where the name may hold anything.
std::optional<Descendant> read_process(pid_t pid, const Fd& folder) {
  constexpr std::size_t kThreadsField = 17;
  constexpr std::size_t kStartTimeField = 19;
  const Fd file(openat(folder.get(), "stat", O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> buffer{};
  const ssize_t size = read(file.get(), buffer.data(), buffer.size());
  const std::string_view stat(buffer.data(), std::max<ssize_t>(size, 0));
  const std::size_t name_start = stat.find('(') + 1;
  const std::size_t name_end = stat.rfind(") ");
  if (name_end == std::string_view::npos) return std::nullopt;
  const auto fields = split(stat.substr(name_end + 2), ' ');
  if (fields.size() <= kStartTimeField) return std::nullopt;
  return Descendant{.pid = pid,
                    .parent = parse_number<pid_t>(fields[1]).value_or(0),
                    .started = std::string(fields[kStartTimeField]),
                    .name = std::string(stat.substr(name_start, name_end - name_start)),
                    .is_zombie = fields[0] == "Z",
                    .is_stopped = fields[0] == "T",
                    .threads = parse_number<int>(fields[kThreadsField]).value_or(1)};
}

}  // namespace

void become_subreaper() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

std::vector<Descendant> find_descendants(const std::set<pid_t>& spared) {
  std::map<pid_t, std::vector<Descendant>> children;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const auto pid = parse_number<pid_t>(entry->path().filename().native());
    if (!pid || spared.contains(*pid)) continue;
    if (auto process = read_process(*pid, open_process(*pid)))
      children[process->parent].push_back(*process);
  }
  std::vector<Descendant> found = std::exchange(children[getpid()], {});
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (Descendant& child : std::exchange(children[found[i].pid], {}))
      found.push_back(std::move(child));
  }
  return found;
}

std::vector<pid_t> lineage_of(pid_t pid) {
  constexpr std::size_t kMostAncestors = 256;
  std::vector<pid_t> lineage;
  while (pid > 0 && lineage.size() < kMostAncestors) {
    const auto process = read_process(pid, open_process(pid));
    if (!process || process->is_zombie) break;
    lineage.push_back(std::exchange(pid, process->parent));
  }
  return lineage;
}

// It runs several times a second, so it follows each main thread's children and not all of /proc.
std::int64_t private_mib_under(pid_t pid) {
  constexpr std::size_t kMostProcesses = 1024;
  std::int64_t pages = 0;
  Strings pids{std::to_string(pid)};
  for (std::size_t next = 0; next < std::min(pids.size(), kMostProcesses); ++next) {
    const fs::path proc = fs::path("/proc") / pids[next];
    const std::string statm = read_file(proc / "statm", 256).value_or("");
    if (const auto counts = split(statm, ' '); counts.size() > 2) {
      pages += parse_number<std::int64_t>(counts[1]).value_or(0) -
               parse_number<std::int64_t>(counts[2]).value_or(0);
    }
    const std::string children =
        read_file(proc / "task" / pids[next] / "children", 64 << 10).value_or("");
    for (const std::string_view child : split(children, ' ')) {
      if (!child.empty()) pids.emplace_back(child);
    }
  }
  return (pages * getpagesize()) >> 20;
}

void send_signal(const Descendant& process, int signal) {
  // The open folder pins the process between the check and the signal.
  const Fd folder = open_process(process.pid);
  const auto now = read_process(process.pid, folder);
  if (!now || now->started != process.started) return;
#ifdef SYS_pidfd_send_signal
  if (syscall(SYS_pidfd_send_signal, folder.get(), signal, nullptr, 0) == 0 || errno == ESRCH)
    return;
#endif
  kill(process.pid, signal);
}

void kill_strays(const std::set<pid_t>& spared) {
  const Duration deadline = monotonic_now() + std::chrono::seconds(1);
  while (monotonic_now() < deadline) {
    const std::vector<Descendant> strays = find_descendants(spared);
    if (strays.empty()) return;
    for (const Descendant& stray : strays) send_signal(stray, SIGKILL);
    poll(nullptr, 0, 2);
    for (const Descendant& stray : strays) {
      if (stray.parent == getpid()) waitpid(stray.pid, nullptr, WNOHANG);
    }
  }
}

}  // namespace coord
