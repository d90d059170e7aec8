// The child process: answers questions on its standard input until that closes.
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <future>
#include <thread>

#include "agent/gpu/gpu_library.h"
#include "agent/gpu/inventory.h"
#include "common/base/json_fields.h"
#include "common/base/lines.h"
#include "common/launch/gpu_vendors.h"
#include "common/os/fd.h"
#include "common/os/files.h"
#include "common/os/process.h"

namespace coord {
namespace {

// Not standard output, where the toolkit's stub library prints a banner.
int answer_fd = -1;

constexpr auto kCrashSignals =
    std::to_array<std::pair<int, std::string_view>>({{SIGABRT, "SIGABRT\n"},
                                                     {SIGBUS, "SIGBUS\n"},
                                                     {SIGFPE, "SIGFPE\n"},
                                                     {SIGILL, "SIGILL\n"},
                                                     {SIGSEGV, "SIGSEGV\n"}});

// The wait status goes to whoever reaps this process, who need not be the one that asked.
void report_crash(int number) {
  for (const auto& [known, line] : kCrashSignals) {
    if (known == number && write(answer_fd, &kDriverCrashMark, 1) == 1)
      std::ignore = write(answer_fd, line.data(), line.size());
  }
  _exit(1);
}

// Also from within a call that hangs, where nobody may be left to kill it.
void exit_when_input_closes() {
  std::thread([] {
    pollfd input{.fd = STDIN_FILENO, .events = POLLRDHUP};
    TEMP_FAILURE_RETRY(poll(&input, 1, -1));
    _exit(0);
  }).detach();
}

constexpr Duration kSlowQuery = std::chrono::milliseconds(3);

class Answerer {
 public:
  DriverAnswer answer(const DriverQuestion& question) {
    if (!library_) open(question.vendor);
    if (!library_ || question.topic == DriverTopic::Driver) return driver_;
    const std::vector<GpuQuery>& queries = question.queries;
    DriverAnswer answer;
    // An Xid must not be missed by a reading that has seen its effects. A glance sees none.
    const bool may_overlap = is_slow() && std::ranges::all_of(queries, &GpuQuery::is_glance);
    std::future<std::vector<XidEvent>> xids;
    if (question.wants_xids) {
      xids = std::async(
          may_overlap ? std::launch::async | std::launch::deferred : std::launch::deferred,
          [this] { return library_->take_xids(); });
    }
    if (question.topic == DriverTopic::Device) {
      answer.devices = ask_each<Device>(
          queries, [&](const GpuQuery& one) { return library_->device(one.index); });
    } else if (question.topic == DriverTopic::Link) {
      answer.links = ask_each<GpuLink>(
          queries, [&](const GpuQuery& one) { return library_->link(one.index, one.peer); });
    } else {
      answer.readings =
          ask_each<GpuReading>(queries, [&](const GpuQuery& one) { return library_->read(one); });
    }
    if (xids.valid()) answer.xids = xids.get();
    return answer;
  }

 private:
  // The first vendor that has GPUs here. Failing that, the first with a reason to have some.
  void open(const std::string& wanted) {
    for (const auto& [vendor, open_library] :
         {std::pair{&kNvidia, &open_nvml}, {&kAmd, &open_rocm_smi}}) {
      if (!wanted.empty() && wanted != vendor->name) continue;
      auto opened = open_library();
      const bool is_missing = !opened && opened.error().code == Error::Code::FoundNothing;
      const bool has_gpus = opened && (*opened)->count() > 0;
      const bool should_have =
          !is_missing &&
          (vendor == &kNvidia ? has_nvidia_hardware() : path_exists(vendor->shared_device));
      if (!driver_.vendor.empty() && !has_gpus && !should_have) continue;
      driver_ = {.no_library = is_missing, .vendor = std::string(vendor->name)};
      library_ = opened ? std::move(*opened) : nullptr;
      if (library_)
        std::tie(driver_.driver, driver_.count) =
            std::pair(library_->driver_version(), library_->count());
      if (!opened) driver_.failure = opened.error().message;
      if (has_gpus || should_have) return;
    }
  }

  // Threads pay only where calls wait for the driver.
  [[nodiscard]] bool is_slow() const { return quickest_ > kSlowQuery; }

  template <class Answer, class Ask>
  std::vector<Answer> ask_each(const std::vector<GpuQuery>& queries, const Ask& ask) {
    constexpr std::size_t kMostThreads = 32;
    std::vector<Answer> answers(queries.size());
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
      Duration quickest = Duration::max();
      for (std::size_t place = 0; (place = next++) < queries.size();) {
        const Duration began = monotonic_now();
        answers[place] = ask(queries[place]);
        // Links and glances take fewer calls, so their times say little.
        if (!std::is_same_v<Answer, GpuLink> && !queries[place].is_glance)
          quickest = std::min(quickest, monotonic_now() - began);
      }
      return quickest;
    };
    std::vector<std::future<Duration>> threads;
    // The first question shows whether the driver is slow.
    if (!quickest_) threads.push_back(std::async(work));
    const bool is_stuck = !threads.empty() &&
                          threads.front().wait_for(kSlowQuery) == std::future_status::timeout &&
                          next == 1;
    while ((is_slow() || is_stuck) && threads.size() + 1 < std::min(queries.size(), kMostThreads))
      threads.push_back(std::async(work));
    if (quickest_ || is_stuck) threads.push_back(std::async(std::launch::deferred, work));
    for (; !threads.empty(); threads.pop_back())
      quickest_ = std::min(threads.back().get(), quickest_.value_or(Duration::max()));
    return answers;
  }

  std::unique_ptr<GpuLibrary> library_;
  DriverAnswer driver_;
  std::optional<Duration> quickest_;  // Of the queries that were timed.
};

}  // namespace

int answer_driver_questions() {
  answer_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  for (const auto& [number, line] : kCrashSignals) std::signal(number, report_crash);
  exit_when_input_closes();

  Answerer answerer;
  LineSplitter lines(1 << 20);
  std::string buffer;
  for (;;) {
    const std::string_view bytes = read_some(STDIN_FILENO, buffer).value_or("");
    // The library's exit handlers may hang like any call.
    if (bytes.empty()) _exit(0);
    lines.feed(bytes, [&](std::string_view line) {
      const auto question = from_json_text<DriverQuestion>(line);
      if (!question || !write_all(answer_fd, to_json_text(answerer.answer(*question)) + "\n"))
        _exit(1);
    });
  }
}

}  // namespace coord
