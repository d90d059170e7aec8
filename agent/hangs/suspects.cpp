#include "agent/hangs/suspects.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "common/os/process.h"

namespace coord {
namespace {

constexpr std::size_t kProcessesListed = 200;

fs::path proc_of(pid_t pid) { return fmt::format("/proc/{}", pid); }

Suspect read_suspect(pid_t pid) {
  const fs::path proc = proc_of(pid);
  std::string command = read_file(proc / "cmdline", 4 << 20).value_or("");
  std::replace(command.begin(), command.end(), '\0', ' ');
  std::error_code error;
  Suspect suspect{.pid = pid,
                  .name = status_field(proc, "Name"),
                  .program = fs::read_symlink(proc / "exe", error).filename(),
                  .command = one_line(shorten(trim(command), 200)),
                  .state = status_field(proc, "State"),
                  .wchan = read_file(proc / "wchan", 256).value_or("")};
  if (suspect.program.empty()) suspect.program = suspect.name;
  if (suspect.command.empty()) suspect.command = "[" + one_line(suspect.name) + "]";
  if (suspect.wchan == "0") suspect.wchan.clear();
  return suspect;
}

}  // namespace

bool Suspect::is_shell() const {
  return contains(Strings{"sh", "bash", "dash", "zsh", "ksh"}, program);
}

fs::path Suspect::proc() const { return proc_of(pid); }

std::string Suspect::heading() const { return fmt::format("pid {}: {}\n", pid, command); }

std::vector<Suspect> find_suspects(pid_t ancestor) {
  std::map<pid_t, std::vector<pid_t>> children;
  for (const pid_t pid : numbered_entries("/proc")) {
    const auto parent = parse_number<pid_t>(status_field(proc_of(pid), "PPid"));
    if (parent && pid != getpid()) children[*parent].push_back(pid);
  }
  std::vector<Suspect> suspects;
  std::vector<std::pair<pid_t, int>> pending{{ancestor, -1}};
  while (!pending.empty()) {
    const auto [pid, depth] = pending.back();
    pending.pop_back();
    const std::vector<pid_t> below = std::exchange(children[pid], {});
    for (auto child = below.rbegin(); child != below.rend(); ++child)
      pending.emplace_back(*child, depth + 1);
    if (pid == ancestor) continue;
    Suspect suspect = read_suspect(pid);
    suspect.depth = depth;
    suspect.has_children = !below.empty();
    if (!suspect.state.empty()) suspects.push_back(std::move(suspect));
  }
  return suspects;
}

std::string process_tree_text(const std::vector<Suspect>& suspects) {
  std::string text = "Processes\n";
  if (suspects.empty()) return text + "  none is left\n";
  for (std::size_t i = 0; i < std::min(suspects.size(), kProcessesListed); ++i) {
    const Suspect& suspect = suspects[i];
    text += fmt::format("  {:{}}{} {}{}: {}\n", "", 2 * std::min(suspect.depth, 20), suspect.pid,
                        suspect.state, suspect.wchan.empty() ? "" : " in " + suspect.wchan,
                        suspect.command);
  }
  if (suspects.size() > kProcessesListed)
    text += fmt::format("  and {} more\n", suspects.size() - kProcessesListed);
  return text;
}

std::vector<int> numbered_entries(const fs::path& folder) {
  std::vector<int> numbers;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (const auto number = parse_number<int>(entry->path().filename().native()))
      numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

}  // namespace coord
