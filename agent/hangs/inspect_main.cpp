// coord-inspect REPORT ROOT: appends what the other processes below its parent are doing. It writes
// as it goes, the most telling first, since it may be killed and the console shows only the start.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <future>

#include "agent/hangs/inspection.h"
#include "agent/hangs/native_stacks.h"
#include "agent/hangs/rank_census.h"
#include "agent/hangs/stacks.h"
#include "common/os/process.h"

namespace coord {
namespace {

using namespace std::chrono_literals;

constexpr Duration kOnePythonLimit = 2s;
constexpr Duration kAllPythonLimit = 6s;
constexpr Duration kOneRecorderLimit = 1s;
constexpr Duration kAllRecordersLimit = 3s;
constexpr Duration kDebuggerLimit = 20s;
constexpr std::size_t kProcessesDebugged = 12;
constexpr std::size_t kReportBytes = 2 << 20;

class Inspector {
 public:
  Inspector(Fd report, fs::path ranks_file, fs::path root)
      : report_(std::move(report)), ranks_file_(std::move(ranks_file)), root_(std::move(root)) {}

  Result<> run() {
    write_python_stacks();
    read_flight_recorders();
    save_ranks();
    write(process_tree_text(suspects_) + "\n");
    write_native_stacks();
    save_ranks();
    return written_;
  }

 private:
  using Stacks = Result<std::vector<ThreadStack>>;

  void write(std::string_view text) {
    if (!written_ || size_ > kReportBytes) return;
    size_ += text.size();
    written_ = write_all(report_.get(), text);
    if (written_ && size_ > kReportBytes) written_ = write_all(report_.get(), "(cut: too long)\n");
  }

  void save_ranks() {
    const RankStacks stacks = census_.result();
    if (written_ && !stacks.ranks.empty())
      written_ = replace_file(ranks_file_, rank_stacks_text(stacks));
  }

  void write_stacks(const Suspect& process, const Stacks& stacks) {
    write(process.heading() + (stacks ? stacks_text(*stacks, process, root_)
                                      : fmt::format("  no stack: {}\n", stacks.error().message)));
  }

  void write_python_stacks() {
    const Duration deadline = monotonic_now() + kAllPythonLimit;
    for (const Suspect& process : suspects_) {
      const Stacks stacks =
          python_stacks(process, std::min(kOnePythonLimit, deadline - monotonic_now()));
      if (stacks && stacks->empty()) continue;
      if (pythons_.empty()) write("Python stacks, innermost call first\n");
      pythons_.push_back(process.pid);
      write_stacks(process, stacks);
      census_.add(process, stacks, true);
    }
    if (!pythons_.empty()) write("\n");
  }

  // After the stacks, since the question may upset a process.
  void read_flight_recorders() {
    const Duration deadline = monotonic_now() + kAllRecordersLimit;
    for (const Suspect& process : suspects_) {
      const Duration limit = std::min(kOneRecorderLimit, deadline - monotonic_now());
      if (auto record = flight_record(process, limit)) census_.add(process, std::move(*record));
    }
  }

  // An interpreter's own frames say little beyond the call that it is in.
  [[nodiscard]] bool is_interpreter(const Suspect& process) const {
    return process.is_shell() || std::count(pythons_.begin(), pythons_.end(), process.pid) > 0;
  }

  // The most telling first. A wrapper with a child only waits for it.
  [[nodiscard]] std::vector<Suspect> worth_debugging() const {
    std::vector<Suspect> chosen = suspects_;
    std::erase_if(chosen, [](const Suspect& process) {
      return process.is_zombie() ||
             (process.has_children && (process.is_shell() || process.program == "coord-mpi"));
    });
    const auto rank = [this](const Suspect& process) {
      const bool is_mpi = contains(
          Strings{"mpirun", "orterun", "orted", "prterun", "prted", "prte"}, process.program);
      return std::tuple(is_mpi, is_interpreter(process), process.has_children);
    };
    std::stable_sort(chosen.begin(), chosen.end(),
                     [&](const Suspect& a, const Suspect& b) { return rank(a) < rank(b); });
    return chosen;
  }

  void write_native_stacks() {
    const std::vector<Suspect> chosen = worth_debugging();
    if (chosen.empty()) return;
    const auto debugger = find_debugger();
    if (!debugger) {
      for (const Suspect& process : chosen)
        census_.add(process, fail("there is no debugger; {}", kInstallDebugger), false);
      return write(fmt::format("No native stacks: there is no debugger on PATH. Fix: {}\n",
                               kInstallDebugger));
    }
    write("Native stacks, innermost call first\n");
    std::vector<std::future<Stacks>> answers;
    for (std::size_t i = 0; i < std::min(chosen.size(), kProcessesDebugged); ++i) {
      answers.push_back(std::async(std::launch::async, native_stacks, *debugger, chosen[i].pid,
                                   is_interpreter(chosen[i]), kDebuggerLimit));
    }
    for (std::size_t i = 0; i < answers.size(); ++i) {
      const Stacks stacks = answers[i].get();
      write_stacks(chosen[i], stacks);
      census_.add(chosen[i], stacks, false);
    }
    if (chosen.size() > answers.size())
      write(fmt::format("(and {} more, left out)\n", chosen.size() - answers.size()));
  }

  Fd report_;
  fs::path ranks_file_;
  fs::path root_;
  // Taken first, since a signal or a debugger changes what a process waits in.
  std::vector<Suspect> suspects_ = find_suspects(getppid());
  RankCensus census_{suspects_, root_};
  std::vector<pid_t> pythons_;
  std::size_t size_ = 0;
  Result<> written_;
};

}  // namespace
}  // namespace coord

int main(int argc, char** argv) {
  using namespace coord;
  if (argc != 3) {
    fmt::print(stderr, "coord-inspect is started by coord-agent\n");
    return 2;
  }
  auto report = open_file(argv[1], O_WRONLY | O_CREAT | O_APPEND);
  const Result<> done =
      report ? Inspector(std::move(*report), rank_stacks_file(argv[1]), argv[2]).run()
             : fail(report.error());
  if (!done) fmt::print(stderr, "coord: can't write the hang report: {}\n", done.error().message);
  return done ? 0 : 1;
}
