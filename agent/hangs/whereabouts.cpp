#include "agent/hangs/whereabouts.h"

#include "common/base/pattern.h"

namespace coord {
namespace {

constexpr std::size_t kCallsKept = 20;

// Names that mean a collective wherever they stand: all_reduce, Allreduce, all_gather_object.
constexpr std::string_view kClearNames =
    R"((?:all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|bcast|sendrecv)\w*|)"
    R"((?:monitored_)?barrier|init_process_group|init_parallel_env)";
// And those that do only in a library for communication.
constexpr std::string_view kVagueNames =
    R"((?:broadcast|reduce|gather|scatter|send|recv)\w*|new_group|destroy_process_group)";

Pattern built_in(const std::string& source) { return Pattern::compile(source).value(); }

// Empty unless the frame is a collective of MPI or NCCL. NCCL's own threads have other names.
std::string native_collective(const StackFrame& frame) {
  static const Pattern pattern = built_in(fmt::format(
      R"(^(?:P?(MPI_[A-Z][a-z_]+)|p?(nccl(?i:{}|{}|GroupEnd|CommInit\w*|CommDestroy)))\b)",
      kClearNames, kVagueNames));
  const auto matches = pattern.all_matches(frame.function);
  return matches.empty() ? "" : matches[0][1] + matches[0][2];
}

std::string python_collective(const StackFrame& frame) {
  static const Pattern clear = built_in(fmt::format("(?i)^(?:{})$", kClearNames));
  static const Pattern vague = built_in(fmt::format("(?i)^(?:{})$", kVagueNames));
  const bool communicates =
      contains(frame.file, "/distributed/") || contains(frame.file, "/mpi4py/");
  const bool is_one =
      clear.found_in(frame.function) || (communicates && vague.found_in(frame.function));
  return is_one ? frame.function : "";
}

// A function of a C extension, such as mpi4py, has no frame. The line that calls it names it.
std::string collective_called_in(const std::string& source) {
  static const Pattern pattern = built_in(
      fmt::format(R"((?i)\b({})\(|(?:comm|world|dist)\w*\.({})\()", kClearNames, kVagueNames));
  const auto matches = pattern.all_matches(source.substr(0, source.find('#')));
  return matches.empty() ? "" : matches[0][1] + matches[0][2];
}

bool is_users_frame(const StackFrame& frame, bool is_python, const Suspect& process) {
  if (frame.is_framework || is_installed_code(frame)) return false;
  if (is_python) {
    return !frame.file.starts_with("<frozen ") && !frame.file.ends_with("/bin/torchrun");
  }
  if (frame.function == "??" || frame.function.starts_with('_') || frame.function.starts_with('<'))
    return false;
  // Without debug information, gdb names the file only for a shared library.
  if (frame.line == 0) return frame.file.empty();
  // A distribution's debug files name sources that aren't there, and mostly by relative paths.
  return is_file(process.proc() / "cwd" / frame.file) ||
         (frame.file.starts_with('/') && !contains(frame.file, "/glibc"));
}

CallSite call_site(const StackFrame& frame, const Suspect& process, const fs::path& root) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string function = frame.function;
  for (std::size_t at = 0; (at = function.find(kAnonymous, at)) != std::string::npos;)
    function.erase(at, kAnonymous.size());
  return {.function = shorten(function, 120),
          .file = frame.file.starts_with('/')
                      ? relative_if_under(fs::path(frame.file).lexically_normal(), root)
                      : frame.file,
          .line = frame.line,
          .source = source_line(frame, process)};
}

Whereabouts of_thread(const ThreadStack& thread, bool is_python, const Suspect& process,
                      const fs::path& root) {
  Whereabouts found;
  for (const StackFrame& frame : thread.frames) {
    const bool is_users = is_users_frame(frame, is_python, process);
    // The outermost, since one collective may be built from others.
    if (std::string name = is_python ? python_collective(frame) : native_collective(frame);
        !name.empty() && (!is_python || (!is_users && found.calls.empty()))) {
      found.collective = std::move(name);
      found.calls.clear();
    } else if (is_users && found.calls.size() < kCallsKept) {
      found.calls.push_back(call_site(frame, process, root));
      if (is_python && &frame == thread.frames.data())
        found.collective = collective_called_in(found.calls.back().source);
    }
  }
  found.in_users_code = !found.calls.empty();
  if (found.in_users_code || !found.collective.empty()) return found;
  for (const StackFrame& frame : thread.frames) {
    if (frame.function != "??" && found.calls.size() < kCallsKept)
      found.calls.push_back(call_site(frame, process, root));
  }
  return found;
}

}  // namespace

Whereabouts find_whereabouts(const std::vector<ThreadStack>& threads, bool is_python,
                             const Suspect& process, const fs::path& root) {
  Whereabouts main;
  for (const ThreadStack& thread : threads) {
    Whereabouts found = of_thread(thread, is_python, process, root);
    const bool is_main = &thread == threads.data();
    // A library's own thread may sit in a receive all the time.
    if (!found.collective.empty() && (is_main || found.in_users_code)) return found;
    if (is_main) main = std::move(found);
  }
  return main;
}

}  // namespace coord
