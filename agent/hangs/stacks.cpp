#include "agent/hangs/stacks.h"

#include <algorithm>

namespace coord {
namespace {

constexpr int kSourcesQuoted = 3;
constexpr std::size_t kBytesForAProcess = 32 << 10;

std::string quoted_source(const StackFrame& frame, const Suspect& process) {
  const std::string line = source_line(frame, process);
  return line.empty() ? "" : fmt::format("      > {}\n", one_line(line));
}

std::string frame_text(const StackFrame& frame, const fs::path& root) {
  std::string place =
      frame.file.starts_with('/') ? relative_if_under(frame.file, root) : frame.file;
  if (frame.line > 0) place += fmt::format(":{}", frame.line);
  return fmt::format("    {}{}{}", one_line(place), place.empty() ? "" : " in ",
                     one_line(shorten(frame.function, 120)));
}

std::string frames_text(const ThreadStack& thread, const Suspect& process, const fs::path& root) {
  std::string text;
  int quoted = 0;
  std::size_t folded = 0;
  for (auto next = thread.frames.begin(); next != thread.frames.end();) {
    const StackFrame& frame = *next;
    // Recursion, or a stripped library's nameless frames.
    const auto run =
        std::exchange(next, std::find_if(next, thread.frames.end(),
                                         [&](const StackFrame& other) { return other != frame; }));
    const auto repeats = static_cast<std::size_t>(next - run);
    // The framework itself may be what is stuck.
    const bool is_innermost = &frame == thread.frames.data();
    if (frame.is_framework && !is_innermost) {
      folded += repeats;
      continue;
    }
    text += frame_text(frame, root) + (repeats > 1 ? fmt::format(" ({} times)\n", repeats) : "\n");
    if (is_innermost || (quoted < kSourcesQuoted && !is_installed_code(frame))) {
      const std::string source = quoted_source(frame, process);
      if (!source.empty() && !is_installed_code(frame)) ++quoted;
      text += source;
    }
  }
  if (folded > 0)
    text += fmt::format("    ({} of the test framework)\n", count_of(folded, "frame"));
  return thread.is_cut ? text + "    (outer frames left out)\n" : text;
}

}  // namespace

bool is_installed_code(const StackFrame& frame) {
  return contains(frame.file, "/lib/python") || contains(frame.file, "/lib64/python") ||
         contains(frame.file, "/include/c++/") || frame.file.starts_with("/usr/include/");
}

std::string source_line(const StackFrame& frame, const Suspect& process) {
  const fs::path file = process.proc() / "cwd" / frame.file;
  if (frame.line <= 0 || !is_file(file)) return "";
  const std::string source = read_file(file, 8 << 20).value_or("");
  const auto lines = split(source, '\n');
  if (static_cast<std::size_t>(frame.line) > lines.size()) return "";
  return shorten(trim(lines[frame.line - 1]), 160);
}

std::string stacks_text(const std::vector<ThreadStack>& threads, const Suspect& process,
                        const fs::path& root) {
  std::string text;
  for (auto thread = threads.begin(); thread != threads.end(); ++thread) {
    const auto is_alike = [&](const ThreadStack& other) { return other.frames == thread->frames; };
    if (std::any_of(threads.begin(), thread, is_alike)) continue;
    if (text.size() > kBytesForAProcess) return text + "  (more threads left out)\n";
    const auto others = std::count_if(thread + 1, threads.end(), is_alike);
    text += fmt::format("  {}{}\n{}", one_line(thread->name),
                        others > 0 ? fmt::format(", and {} more like it", others) : "",
                        frames_text(*thread, process, root));
  }
  return text;
}

}  // namespace coord
