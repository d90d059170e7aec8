#include "agent/hangs/stacks.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/base/json_fields.h"
#include "common/os/process.h"

namespace coord {
namespace {

struct StackOutlet {
  Fd file;  // Read up to its end.
  int signal = 0;
};

std::string read_on(const Fd& file) {
  std::string text;
  std::string buffer;
  while (text.size() < (8 << 20)) {
    const std::string_view chunk = read_some(file.get(), buffer).value_or("");
    if (chunk.empty()) break;
    text += chunk;
  }
  return text;
}

// The handler writes to a descriptor's number. If the test has put a file of its own there, a
// signal would damage that file. So our file starts with the number of the descriptor at which it
// belongs.
std::optional<StackOutlet> find_outlet(const Suspect& process) {
  for (const int number : numbered_entries(process.proc() / "fd")) {
    const fs::path link = process.proc() / "fd" / std::to_string(number);
    std::error_code error;
    if (!contains(fs::read_symlink(link, error).filename().native(), "coord-stacks")) continue;
    auto file = open_file(link, O_RDONLY | O_NONBLOCK);
    if (!file || !is_file(link)) continue;
    const std::string text = read_on(*file);
    const auto words = split(std::string_view(text).substr(0, text.find('\n')), ' ');
    if (words.size() != 2 || parse_number<int>(words[0]) != number) continue;
    const int signal = parse_number<int>(words[1]).value_or(0);
    if (signal >= SIGRTMIN && signal <= SIGRTMAX) return StackOutlet{std::move(*file), signal};
  }
  return std::nullopt;
}

bool is_in_mask(const fs::path& proc_folder, std::string_view mask_name, int signal) {
  const std::string mask = status_field(proc_folder, mask_name);
  return (std::strtoull(mask.c_str(), nullptr, 16) >> (signal - 1) & 1) != 0;
}

std::vector<int> threads_blocking(const Suspect& process, int signal) {
  std::vector<int> threads = numbered_entries(process.proc() / "task");
  std::erase_if(threads, [&](int thread) {
    return !is_in_mask(process.proc() / "task" / std::to_string(thread), "SigBlk", signal);
  });
  return threads;
}

// A dump has no last line. But its thread blocks the signal for as long as the handler runs.
std::string ask_for_dump(const Suspect& process, const StackOutlet& outlet, Duration limit) {
  const Duration deadline = monotonic_now() + limit;
  const std::vector<int> before = threads_blocking(process, outlet.signal);
  if (kill(process.pid, outlet.signal) != 0) return "";
  std::string dump;
  while (monotonic_now() < deadline) {
    poll(nullptr, 0, 5);
    const std::vector<int> now = threads_blocking(process, outlet.signal);
    const std::string more = read_on(outlet.file);
    if (!dump.empty() && more.empty() &&
        std::includes(before.begin(), before.end(), now.begin(), now.end()))
      break;
    dump += more;
  }
  return dump;
}

// faulthandler writes all but ASCII as \xNN, \uNNNN or \UNNNNNNNN.
std::string without_escapes(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::size_t length = text.starts_with("\\x")   ? 4
                               : text.starts_with("\\u") ? 6
                               : text.starts_with("\\U") ? 10
                                                         : 0;
    unsigned code = 0;
    if (length > 0 && length <= text.size() &&
        std::from_chars(&text[2], text.data() + length, code, 16).ptr == text.data() + length) {
      plain += utf8_of(code);
      text.remove_prefix(length);
    } else {
      plain += text.front();
      text.remove_prefix(1);
    }
  }
  return plain;
}

bool is_pytest_file(std::string_view file) {
  const Strings marks{"/_pytest/",        "/pluggy/",  "/pytest/__main__.py",
                      "/coord_pytest.py", "/runpy.py", "<frozen runpy>",
                      "/bin/pytest",      "/xdist/",   "/coord_preload.py"};
  return std::any_of(marks.begin(), marks.end(),
                     [&](const std::string& mark) { return contains(file, mark); });
}

// File "path", line 12 in function
std::optional<StackFrame> parse_python_frame(std::string_view line) {
  constexpr std::string_view kStart = "  File \"";
  constexpr std::string_view kMiddle = "\", line ";
  const std::size_t middle = line.rfind(kMiddle);
  const std::size_t in = line.find(" in ", middle);
  if (!line.starts_with(kStart) || in == std::string_view::npos) return std::nullopt;
  const std::string_view file = line.substr(0, middle).substr(std::min(kStart.size(), middle));
  const std::string_view number = line.substr(0, in).substr(middle + kMiddle.size() - 1);
  return StackFrame{.function = without_escapes(line.substr(in + 4)),
                    .file = without_escapes(file),
                    .line = parse_number<int>(trim(number)).value_or(0),
                    .is_framework = is_pytest_file(file)};
}

std::vector<ThreadStack> parse_python_dump(std::string_view dump) {
  std::vector<ThreadStack> threads;
  for (const std::string_view line : split(dump, '\n')) {
    if (const auto end = line.find(" (most recent call first)"); end != std::string_view::npos) {
      const std::size_t id = std::min(line.find("0x"), end);
      threads.push_back({.name = fmt::format("thread {}", line.substr(id, end - id))});
    } else if (!threads.empty()) {
      if (auto frame = parse_python_frame(line)) threads.back().frames.push_back(std::move(*frame));
      if (line == "  ...") threads.back().is_cut = true;
    }
  }
  // The oldest thread, which is the main one, comes last.
  std::reverse(threads.begin(), threads.end());
  return threads;
}

}  // namespace

std::optional<FlightRecord> flight_record(const Suspect& process, Duration limit) {
  std::optional<StackOutlet> outlet = find_outlet(process);
  if (!outlet || limit <= Duration::zero() ||
      !is_in_mask(process.proc(), "SigCgt", flight_signal()))
    return std::nullopt;
  outlet->signal = flight_signal();
  const auto record = from_json_text<FlightRecord>(trim(ask_for_dump(process, *outlet, limit)));
  return record && record->rank >= 0 ? std::optional(*record) : std::nullopt;
}

Result<std::vector<ThreadStack>> python_stacks(const Suspect& process, Duration limit) {
  if (process.is_zombie()) return {};
  const auto outlet = find_outlet(process);
  if (!outlet && !process.is_python()) return {};
  if (!outlet) {
    return fail(
        "it lacks coord's hook: it has closed the hook's descriptor, is another user's, or was "
        "started with -I, -S, -E or a PYTHONPATH that doesn't keep the inherited one");
  }
  // Without a handler, the signal would kill it.
  if (!is_in_mask(process.proc(), "SigCgt", outlet->signal))
    return fail("it no longer handles signal {}; it may be exiting", outlet->signal);
  if (process.state.starts_with('T') || process.state.starts_with('t'))
    return fail("it is stopped");
  if (limit <= Duration::zero()) return fail("the time for taking stacks ran out before its turn");
  std::vector<ThreadStack> threads = parse_python_dump(ask_for_dump(process, *outlet, limit));
  if (!threads.empty()) return threads;
  return fail("no answer in {}: it is stuck in the kernel, or blocks or has taken over signal {}",
              format_duration(limit), outlet->signal);
}

}  // namespace coord
