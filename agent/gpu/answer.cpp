// The child process: answers questions on its standard input until that closes.
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "agent/gpu/describe.h"
#include "agent/gpu/inventory.h"
#include "agent/gpu/sampler.h"
#include "common/base/json_fields.h"
#include "common/base/lines.h"
#include "common/os/fd.h"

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
    if (known == number && write(answer_fd, &kNvmlCrashMark, 1) == 1)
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

class Answerer {
 public:
  Answerer() : nvml_(Nvml::load()) {
    if (!nvml_) {
      driver_ = {.failure = "no library: " + nvml_.error().message, .no_library = true};
      return;
    }
    int status = nvml_->call_either("nvmlInit_v2", "nvmlInit");
    if (status == Nvml::kSuccess)
      status = nvml_->call_either("nvmlDeviceGetCount_v2", "nvmlDeviceGetCount", &driver_.count);
    if (status != Nvml::kSuccess) {
      driver_.failure =
          fmt::format("no driver{}: {}", status == Nvml::kDriverNotLoaded ? "" : " that works",
                      nvml_->describe(status));
      return;
    }
    nvml_->read_text("nvmlSystemGetDriverVersion", driver_.driver);
    sampler_.emplace(*nvml_, driver_.count);
  }

  NvmlAnswer answer(const NvmlQuestion& question) {
    if (!sampler_) return driver_;
    switch (question.topic) {
      case NvmlTopic::Driver: break;
      case NvmlTopic::Device: return {.device = read_device(*nvml_, question.index)};
      case NvmlTopic::Link: return {.link = read_link(*nvml_, question.index, question.peer)};
      case NvmlTopic::Sample: return sampler_->sample(question.uuid, question.instance_uuid);
      case NvmlTopic::Events: return sampler_->take_events();
    }
    return driver_;
  }

 private:
  Result<Nvml> nvml_;
  NvmlAnswer driver_;
  std::optional<NvmlSampler> sampler_;
};

}  // namespace

int answer_nvml_questions() {
  answer_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  for (const auto& [number, line] : kCrashSignals) std::signal(number, report_crash);
  exit_when_input_closes();

  Answerer answerer;
  LineSplitter lines(4096);
  std::string buffer;
  for (;;) {
    const std::string_view bytes = read_some(STDIN_FILENO, buffer).value_or("");
    // The library's exit handlers may hang like any call.
    if (bytes.empty()) _exit(0);
    lines.feed(bytes, [&](std::string_view line) {
      const auto question = from_json_text<NvmlQuestion>(line);
      if (!question || !write_all(answer_fd, to_json_text(answerer.answer(*question)) + "\n"))
        _exit(1);
    });
  }
}

}  // namespace coord
