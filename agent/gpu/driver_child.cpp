#include "agent/gpu/driver_child.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "agent/gpu/inventory.h"
#include "common/base/check.h"
#include "common/base/json_fields.h"
#include "common/launch/gpu_vendors.h"
#include "common/os/files.h"
#include "common/os/process.h"

namespace coord {
namespace {

// A driver without persistence mode takes seconds for each GPU.
constexpr Duration kStartLimit = std::chrono::minutes(1);
constexpr Duration kQuestionLimit = std::chrono::seconds(10);
constexpr Duration kAtOnce{1};

bool is_closed_by_peer(const Fd& socket) {
  pollfd end{.fd = socket.get(), .events = POLLRDHUP};
  return poll(&end, 1, 0) > 0;
}

}  // namespace

Result<std::optional<Duration>> nvml_timeout_setting() {
  const char* text = std::getenv("COORD_NVML_TIMEOUT");
  if (text == nullptr || *text == '\0') return std::nullopt;
  const Result<Duration> limit = parse_duration(text);
  if (limit && *limit > Duration::zero()) return *limit;
  return fail("COORD_NVML_TIMEOUT is {}; set it to a duration such as 30s", quote(text));
}

DriverChild::DriverChild() : timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  COORD_CHECK(timer_.get() >= 0, "the process has room for a timer");
  if (const char* chosen = std::getenv("COORD_GPU_VENDOR")) vendor_ = chosen;
}

const char* DriverChild::library() const {
  const GpuVendor* vendor = find_vendor(vendor_);
  return (vendor != nullptr ? vendor : &kNvidia)->library;
}

void DriverChild::ask(DriverQuestion question, OnAnswer on_answer) {
  COORD_CHECK(!on_answer_, "the driver is asked one question at a time");
  question_ = std::move(question);
  on_answer_ = std::move(on_answer);
  died_once_ = false;
  send_next();
}

void DriverChild::watch(Poller& poller) {
  if (socket_) poller.watch(socket_.get(), [this] { on_input(); });
  poller.watch(timer_.get(), [this] { on_timer(); });
}

DriverAnswer DriverChild::wait_for_answer(DriverQuestion question) {
  std::optional<DriverAnswer> result;
  ask(std::move(question), [&](DriverAnswer answer) { result = std::move(answer); });
  while (!result) {
    Poller poller;
    watch(poller);
    poller.wait();
  }
  return *result;
}

Result<> DriverChild::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail("can't make a socket: {}", system_error_text());
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  const auto nowhere = open_file("/dev/null", O_WRONLY);
  COORD_TRY(nowhere);
  // In a session of its own, since a Ctrl-Z would look like a hang.
  const auto child =
      spawn({.argv = {program_folder() / "coord-agent", std::string(kReadDriverArgument)},
             .fds = {{STDIN_FILENO, theirs.get()},
                     {STDOUT_FILENO, theirs.get()},
                     {STDERR_FILENO, nowhere->get()}},
             .new_session = true});
  COORD_TRY(child);
  fcntl(ours.get(), F_SETFL, O_NONBLOCK);
  pid_ = *child;
  socket_ = std::move(ours);
  return {};
}

// A new child is first asked about the driver, so that no GPU is blamed for a start that fails.
void DriverChild::send_next() {
  sent_at_ = monotonic_now();
  if (!socket_ && sent_at_ >= next_start_) {
    if (const Result<> started = start(); !started)
      failure_ = {.failure =
                      fmt::format("{} can't be read: {}", library(), started.error().message)};
  }
  if (!socket_) return set_timer(kAtOnce);
  const std::string line =
      to_json_text(ready_ ? question_ : DriverQuestion{.vendor = vendor_}) + "\n";
  // This fails only if the child is dead, which on_input sees.
  send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL);
  limit_ =
      nvml_timeout_setting().value_or(std::nullopt).value_or(ready_ ? kQuestionLimit : kStartLimit);
  set_timer(limit_);
}

// Zero stops it.
void DriverChild::set_timer(Duration time) {
  const itimerspec when{
      .it_value = {.tv_sec = time.count() / 1'000'000, .tv_nsec = time.count() % 1'000'000 * 1000}};
  timerfd_settime(timer_.get(), 0, &when, nullptr);
}

void DriverChild::on_input() {
  // The poller may speak of a child that has been replaced since.
  if (!is_readable(socket_.get())) return;
  const std::string_view bytes = read_some(socket_.get(), buffer_).value_or("");
  if (bytes.empty()) return on_death("was killed");
  received_ += bytes;
  if (!received_.ends_with('\n')) return;
  const std::string line = std::exchange(received_, {});
  if (line.starts_with(kDriverCrashMark))
    return on_death(fmt::format("crashed with {}", trim(std::string_view(line).substr(1))));
  auto answer = from_json_text<DriverAnswer>(line);
  if (!answer || !on_answer_) return on_death("gave an answer that can't be read");
  if (!ready_) vendor_ = answer->vendor;
  if (!answer->failure.empty()) {
    failure_ = *answer;
    next_start_ = monotonic_now() + std::chrono::seconds(1);
    drop();
  } else if (!std::exchange(ready_, true) && question_.topic != DriverTopic::Driver) {
    return send_next();
  }
  deliver(std::move(*answer));
}

void DriverChild::on_timer() {
  // If it is this process that was held up, the answer is there, and stops the timer.
  on_input();
  std::uint64_t expiries = 0;
  if (read(timer_.get(), &expiries, sizeof expiries) <= 0 || !on_answer_) return;
  if (!socket_) return deliver(failure_);
  give_up(fmt::format("{} did not answer in {}", library(), format_duration(limit_)));
}

// Anybody may kill a process, so only a second death is blamed on the question.
void DriverChild::on_death(const std::string& how) {
  if (on_answer_ && std::exchange(died_once_, true))
    return give_up(fmt::format("reading {} {}", library(), how));
  drop();
  if (on_answer_) send_next();
}

void DriverChild::give_up(const std::string& why) {
  const bool had_started = ready_;
  drop();
  if (had_started) return deliver({.breakdown = why});
  failure_ = {.failure = "no driver that works: " + why};
  // So that a driver that hangs doesn't hold up every question.
  const Duration now = monotonic_now();
  next_start_ = now + std::chrono::seconds(1) + 3 * (now - sent_at_);
  deliver(failure_);
}

void DriverChild::deliver(DriverAnswer answer) {
  set_timer({});
  std::exchange(on_answer_, nullptr)(std::move(answer));
}

void DriverChild::drop() {
  // Once it has been reaped, its pid may be another's.
  if (socket_ && !is_closed_by_peer(socket_)) kill(pid_, SIGKILL);
  pid_ = 0;
  socket_.close();
  received_.clear();
  ready_ = false;
}

}  // namespace coord
