#include "agent/hangs/native_stacks.h"

#include <linux/capability.h>

#include "common/os/process.h"

namespace coord {
namespace {

constexpr std::size_t kBriefFrames = 16;
constexpr std::size_t kFullFrames = 50;

Strings gdb_command(const fs::path& gdb, pid_t pid, bool brief, std::size_t frames) {
  Strings argv{gdb, "-nx", "-batch"};
  // --readnever would be quicker still, but then gdb unwinds by guessing.
  if (brief) argv.insert(argv.end(), {"-iex", "set debug-file-directory /nonexistent"});
  // Arguments' values are long, and may be secrets.
  for (const char* setting : {"debuginfod enabled off", "auto-load off", "width 0",
                              "print frame-arguments none", "filename-display absolute"}) {
    argv.insert(argv.end(), {"-iex", fmt::format("set {}", setting)});
  }
  argv.insert(argv.end(), {"-p", std::to_string(pid), "-ex",
                           fmt::format("thread apply all -ascending -c bt {}", frames)});
  return argv;
}

Strings eu_stack_command(const fs::path& eu_stack, pid_t pid, bool brief, std::size_t frames) {
  Strings argv{eu_stack, "-n", std::to_string(frames), "-p", std::to_string(pid)};
  if (!brief) argv.insert(argv.end(), {"--source", "--inlines"});
  return argv;
}

// "path:line" or "path:line:column".
void set_source_place(StackFrame& frame, std::string_view place) {
  for (int numbers = 0; numbers < 2; ++numbers) {
    const std::size_t colon = place.rfind(':');
    const auto number = parse_number<int>(place.substr(colon + 1));
    if (colon == std::string_view::npos || !number) break;
    frame.line = *number;
    place = place.substr(0, colon);
  }
  frame.file = place;
}

// gdb:      #1  0x00007f in function (arguments) at path:line, or from library
// eu-stack: #1  0x00007f function
StackFrame parse_native_frame(std::string_view line, bool from_gdb) {
  const auto drop_word = [&] { line = trim(line.substr(std::min(line.find(' '), line.size()))); };
  drop_word();
  if (line.starts_with("0x")) drop_word();
  StackFrame frame;
  if (from_gdb) {
    if (line.starts_with("in ")) drop_word();
    if (const auto at = line.rfind(") at "); at != std::string_view::npos) {
      set_source_place(frame, line.substr(at + 5));
      line = line.substr(0, at);
    } else if (const auto from = line.rfind(") from "); from != std::string_view::npos) {
      frame.file = fs::path(line.substr(from + 7)).filename();
      line = line.substr(0, from);
    }
    line = line.substr(0, line.rfind(" ("));
  }
  frame.function = line.empty() ? "??" : line;
  frame.is_framework = line.starts_with("testing::") || contains(line, " testing::internal::");
  return frame;
}

// gdb:      Thread 2 (Thread 0x7f (LWP 12) "name"):   or   Thread 1 (process 12 "name"):
// eu-stack: TID 12:
std::string native_thread_name(std::string_view line) {
  for (const std::string_view mark : {"LWP ", "process ", "TID "}) {
    const std::size_t at = line.find(mark);
    if (at == std::string_view::npos) continue;
    std::string name(line.substr(at + mark.size()));
    std::erase(name, ')');
    name.pop_back();
    return "thread " + name;
  }
  return std::string(line);
}

std::vector<ThreadStack> parse_native_dump(std::string_view dump, bool from_gdb,
                                           std::size_t max_frames) {
  std::vector<ThreadStack> threads;
  for (const std::string_view line : split(dump, '\n')) {
    if (line.starts_with(from_gdb ? "Thread " : "TID ") && line.ends_with(':'))
      threads.push_back({.name = native_thread_name(line)});
    if (threads.empty()) continue;
    std::vector<StackFrame>& frames = threads.back().frames;
    if (line.starts_with('#')) {
      frames.push_back(parse_native_frame(line, from_gdb));
      threads.back().is_cut = frames.size() >= max_frames;
    } else if (!from_gdb && line.starts_with("    ") && !frames.empty()) {
      set_source_place(frames.back(), trim(line));
    }
  }
  std::erase_if(threads, [](const ThreadStack& thread) { return thread.frames.empty(); });
  return threads;
}

}  // namespace

std::optional<fs::path> find_debugger() {
  for (const char* name : {"gdb", "cuda-gdb", "eu-stack"}) {
    if (const auto path = find_program(name, current_environment())) return *path;
  }
  return std::nullopt;
}

int ptrace_restriction() {
  const std::string text = read_file("/proc/sys/kernel/yama/ptrace_scope", 16).value_or("");
  const int scope = parse_number<int>(trim(text)).value_or(0);
  const auto capabilities =
      std::strtoull(status_field("/proc/self", "CapEff").c_str(), nullptr, 16);
  return scope < 3 && (capabilities >> CAP_SYS_PTRACE & 1) != 0 ? 0 : scope;
}

std::string ptrace_fix() {
  switch (ptrace_restriction()) {
    case 0: return "run as the process's user; give a container --cap-add=SYS_PTRACE";
    case 3: return "set kernel.yama.ptrace_scope=0 in /etc/sysctl.d and reboot";
    default: return "sysctl kernel.yama.ptrace_scope=0; or give a container --cap-add=SYS_PTRACE";
  }
}

Result<std::vector<ThreadStack>> native_stacks(const fs::path& debugger, pid_t pid, bool brief,
                                               Duration limit) {
  const std::string tracer = status_field(fmt::format("/proc/{}", pid), "TracerPid");
  if (tracer.empty()) return fail("it has ended");
  if (tracer != "0") return fail("pid {} is already tracing it", tracer);

  const std::string name = debugger.filename();
  const bool is_gdb = name.ends_with("gdb");
  const std::size_t frames = brief ? kBriefFrames : kFullFrames;
  Environment env = current_environment();
  env["DEBUGINFOD_URLS"] = "";
  env["LC_ALL"] = "C";
  const auto ran = capture(
      {.argv = (is_gdb ? gdb_command : eu_stack_command)(debugger, pid, brief, frames), .env = env},
      limit);
  COORD_TRY(ran);
  std::vector<ThreadStack> threads = parse_native_dump(ran->out, is_gdb, frames);
  if (!threads.empty()) return threads;
  if (ran->timed_out) return fail("{} did not answer in {}", name, format_duration(limit));
  if (contains(ran->err, "Operation not permitted") || contains(ran->err, "Permission denied"))
    return fail("ptrace is not permitted. Fix: {}", ptrace_fix());
  return fail("{} printed no stack: {}", name, one_line(shorten(trim(ran->err), 300)));
}

}  // namespace coord
